// Reads a JSON list of SSE bodies, and writes what the official client makes of each.
import { json } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";

// The client logs each skipped patch and each failure.
console.warn = console.error = () => {};

const folds = [];
for (const body of /** @type {string[]} */ (await json(process.stdin))) {
  const headers = { "content-type": "text/event-stream" };
  const agent = new HttpAgent({ url: "unused:", fetch: async () => new Response(body, { headers }) });
  const failed = await agent.runAgent().then(
    () => false,
    () => true,
  );
  folds.push({ failed, messages: agent.messages, state: agent.state });
}
process.stdout.write(JSON.stringify(folds));
