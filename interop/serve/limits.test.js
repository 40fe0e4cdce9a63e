// Limits that are raised above their defaults meet no fixed one on the way.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { WebSocket } from "ws";

import { bearer } from "./client.js";
import { startWire } from "./servers.js";

const [LIMIT, LARGE] = [String(80 << 20), "x".repeat(65 << 20)];
/** Gives its prompt back as a failed tool's text. */
const ECHO = `
  const { content } = JSON.parse(fs.readFileSync(0)).messages[0];
  const send = (type, data) => console.log(JSON.stringify({ type, data, version: 1 }));
  const call = { tool_use_id: "c", name: "echo" };
  send("ToolUseStart", { ...call, index: 0 });
  send("ToolResult", { ...call, is_error: true, content, input: {} });
  send("SessionEndEvent", { stop_reason: "end_turn", total_usage: { input_tokens: 1, output_tokens: 1 } });
`;

test("65 MiB pass in and out on every route", { timeout: 600_000 }, async (t) => {
  const options = ["--max-body-bytes", LIMIT, "--max-event-bytes", LIMIT, "--reveal-tool-failures"];
  const { url, token, log } = await startWire(t, options, [process.execPath, "-e", ECHO]);
  const messages = [{ id: "m", role: "user", content: LARGE }];
  const input = (/** @type {string} */ id) => ({ threadId: id, runId: "r", messages });
  const headers = { ...bearer(token), "content-type": "application/json" };

  for (const [path, ending] of Object.entries({ agui: "RUN_FINISHED", events: "SessionEndEvent" })) {
    const body = JSON.stringify(input(path));
    const text = await (await fetch(`${url}/${path}`, { method: "POST", headers, body })).text();
    assert(text.includes(LARGE) && text.includes(ending), text.slice(-300) + log().slice(-600));
  }

  const socket = new WebSocket(`${url.replace("http", "ws")}/ws`, { headers });
  t.after(() => socket.close());
  await once(socket, "open");
  socket.send(JSON.stringify({ version: 1, type: "start", input: input("socket") }));
  const text = await new Promise((resolve) => {
    let received = "";
    socket.on("message", (message) => {
      received += message;
      if (JSON.parse(String(message)).type !== "event") resolve(received);
    });
  });
  assert(text.includes(LARGE) && text.includes("RUN_FINISHED"), text.slice(-300));
});
