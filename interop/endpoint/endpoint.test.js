// Drives the endpoint example with the official AG-UI client and a real WebSocket client.
// ENDPOINT is the example or a proxy before it, and TOKEN its token.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import process from "node:process";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";
import WebSocket from "ws";

const { ENDPOINT, TOKEN } = process.env;
const headers = { Authorization: `Bearer ${TOKEN}` };
const LONG = "word ".repeat(600);

const user = (content) => ({ id: randomUUID(), role: "user", content });
const newAgent = () => new HttpAgent({ url: `${ENDPOINT}/agui`, headers, threadId: randomUUID() });

/** Runs one turn, fails on any warning of the client, and returns the events. */
async function ask(t, agent, prompt, onEvent = () => {}) {
  const warn = t.mock.method(globalThis.console, "warn");
  const events = [];
  agent.addMessage(user(prompt));
  const record = ({ event }) => {
    events.push(event);
    onEvent(event, events);
  };
  await agent.runAgent({ runId: randomUUID() }, { onEvent: record });
  assert.equal(warn.mock.callCount(), 0);
  return events;
}

test("two turns that reuse a call id fold into separate calls", async (t) => {
  const agent = newAgent();
  for (const prompt of ["one two", "three 潮汐 five"]) {
    assert.equal((await ask(t, agent, prompt)).at(-1).type, "RUN_FINISHED");
    assert.equal(agent.messages.at(-1).content, prompt);
  }
  const calls = agent.messages.flatMap((message) => message.toolCalls ?? []);
  const results = agent.messages.filter((message) => message.role === "tool");
  assert.equal(new Set(calls.map((call) => call.id)).size, 2);
  assert.deepEqual(
    results.map((result) => [result.toolCallId, result.content]),
    [[calls[0].id, "2"], [calls[1].id, "3"]],
  );
});

test("events arrive one by one, and Stop ends the run as cancelled", async (t) => {
  const agent = newAgent();
  const isToken = (event) => event.type === "TEXT_MESSAGE_CONTENT";
  const events = await ask(t, agent, LONG, (event, seen) => {
    if (isToken(event) && seen.filter(isToken).length === 1) {
      const url = `${ENDPOINT}/threads/${agent.threadId}/runs/${seen[0].runId}/cancel`;
      globalThis.fetch(url, { method: "POST", headers });
    }
  });
  assert.deepEqual(events.at(-1).outcome, { type: "cancelled" });
  // The example makes ten tokens a second. A proxy's 4 KiB buffer would hold over thirty.
  const tokens = events.filter(isToken).length;
  assert.ok(tokens < 25, `${tokens} tokens came before Stop took effect`);
});

test("a disconnect frees the thread for the next turn", async (t) => {
  const agent = newAgent();
  const abort = new globalThis.AbortController();
  const response = await globalThis.fetch(`${ENDPOINT}/agui`, {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    body: JSON.stringify({ threadId: agent.threadId, runId: "left", messages: [user(LONG)] }),
    signal: abort.signal,
  });
  assert.equal(response.status, 200);
  abort.abort();
  assert.equal((await ask(t, agent, "again")).at(-1).type, "RUN_FINISHED");
});

test("a failure is a RUN_ERROR without the error's text", async (t) => {
  const events = await ask(t, newAgent(), "fail");
  assert.equal(events.at(-1).type, "RUN_ERROR");
  assert.equal(events.at(-1).message, "The agent turn failed.");
  assert.doesNotMatch(JSON.stringify(events), /hunter2/);
});

test("a socket that connects as a browser does carries both protocols, bytes and cancel", async () => {
  const offers = ["wire.v1", `wire.bearer.${Buffer.from(TOKEN).toString("base64url")}`];
  const socket = new WebSocket(`${ENDPOINT.replace("http", "ws")}/ws`, offers, { origin: new URL(ENDPOINT).origin });
  const frames = on(socket, "message");
  await once(socket, "open");
  assert.equal(socket.protocol, "wire.v1");

  const threadId = randomUUID();
  const send = (message) => socket.send(JSON.stringify({ version: 1, ...message }));
  const frame = async () => (await frames.next()).value[0];
  async function turn(options, runId, prompt) {
    send({ type: "start", ...options, input: { threadId, runId, messages: [user(prompt)] } });
    const events = [];
    for (let message; (message = JSON.parse(await frame())).type !== "end"; ) {
      assert.deepEqual([message.runId, message.position], [runId, events.length + 1]);
      events.push({ ...message.event, bytes: message.binaryFrames && (await frame()) });
      if (prompt === LONG && events.length === 3) send({ type: "cancel", threadId, runId });
    }
    return events;
  }

  const envelopes = await turn({ protocol: "events", binary: true }, "1", "hi");
  assert.deepEqual(envelopes.map(({ type }) => type), ["Call", "Output", "Chart", "Token", "Done"]);
  assert.deepEqual(envelopes[2].bytes, Buffer.from("\x89PNG", "latin1"));
  assert.deepEqual((await turn({ protocol: "agui" }, "2", LONG)).at(-1).outcome, { type: "cancelled" });
  assert.deepEqual((await turn({ protocol: "agui" }, "3", "hi")).at(-1).outcome, { type: "success" });
  socket.close();
});
