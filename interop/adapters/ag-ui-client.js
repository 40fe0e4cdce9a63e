// Lets `wire suite` test @ag-ui/client, the official TypeScript client.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import * as client from "@ag-ui/client";

const { version } = createRequire(import.meta.url)("@ag-ui/client/package.json");

/** @param {Uint8Array[]} chunks A response body, which arrives in these pieces. */
function response(chunks) {
  const body = new ReadableStream({
    pull: (into) => (chunks.length ? into.enqueue(chunks.shift()) : into.close()),
  });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** @param {Uint8Array[]} chunks */
const read = (chunks) => client.transformHttpEventStream(client.runHttpRequest(async () => response(chunks)));

/**
 * @param {Promise<unknown>} work Rejects when the client refuses its input.
 * @param {() => object} output
 */
const verdict = (work, output) =>
  work.then(
    () => ({ status: "ok", output: output() }),
    (error) => ({ status: "rejected", reason: String(error), output: output() }),
  );

/** @type {Record<string, (input: any) => Promise<object>>} */
const operations = {
  "read-sse"({ chunks }) {
    const events = /** @type {object[]} */ ([]);
    const pieces = chunks.map((/** @type {number[]} */ bytes) => Uint8Array.from(bytes));
    return verdict(read(pieces).forEach((event) => events.push(event)), () => ({ events }));
  },
  parse({ text }) {
    const output = { event: {} };
    const events = client.enforceEvents()(read([Buffer.from(`data: ${text}\n\n`)]));
    return verdict(events.forEach((event) => (output.event = event)), () => output);
  },
  consume({ run, body }) {
    /** @type {Record<string, any>} */
    const seen = { outcome: "success", events: [], warnings: [] };
    console.warn = (...words) => seen.warnings.push(words.join(" "));
    const agent = new client.HttpAgent({
      url: "http://127.0.0.1/", // Never contacted: `fetch` answers.
      threadId: run.threadId,
      initialMessages: run.messages,
      initialState: run.state,
      fetch: async (_, request) => {
        seen.request = JSON.parse(String(request.body));
        return response([Buffer.from(body)]);
      },
    });
    const work = agent.runAgent(run, {
      onEvent: ({ event }) => void seen.events.push(event),
      onRunErrorEvent: () => void (seen.outcome = "error"),
      onRunFinishedEvent(end) {
        seen.outcome = end.outcome;
        if (end.outcome === "success") seen.pending = end.pendingToolCallIds;
      },
    });
    return verdict(work, () => ({ ...seen, messages: agent.messages, state: agent.state }));
  },
};

const hello = { protocol: 1, name: "@ag-ui/client", version, operations: Object.keys(operations) };
for await (const line of createInterface({ input: process.stdin })) {
  const { id, operation, input } = JSON.parse(line);
  const reply = operation === "hello" ? { status: "ok", output: hello } : await operations[operation](input);
  console.log(JSON.stringify({ id, ...reply }));
}
