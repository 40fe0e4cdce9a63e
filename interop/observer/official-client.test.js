// Every recording goes through `wire observe`, and the result through the official schema and,
// over loopback, the official client.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";
import Ajv from "ajv/dist/2020.js";

const { WIRE, WIRE_SHARED, WIRE_STREAMS } = process.env;
const schema = JSON.parse(readFileSync(join(WIRE_SHARED, "agui/schema-1.0.json"), "utf8"));
const isEvent = new Ajv({ strict: false }).compile(schema);

const parseLines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);
const parseSse = (text) => parseLines(text.replaceAll(/(^|\n)data: /g, "$1"));

function observe(path) {
  const options = { encoding: "utf8", maxBuffer: 2 ** 28 };
  return spawnSync(WIRE, ["observe", path, "--to", "sse"], options);
}

/** Checks a stream, and returns the messages that the client ends up with. */
async function accepted(context, sse) {
  const events = parseSse(sse);
  for (const event of events) {
    assert.ok(isEvent(event), `not in the schema: ${JSON.stringify(event).slice(0, 300)}`);
  }

  const server = createServer((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).end(sse);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const complaints = ["warn", "error"].map((level) => context.mock.method(console, level, () => {}));
  const { threadId, runId } = events[0];
  const agent = new HttpAgent({ url: `http://127.0.0.1:${server.address().port}`, threadId });
  const seen = [];
  try {
    await agent.runAgent({ runId }, { onEvent: ({ event }) => void seen.push(event.type) });
  } finally {
    server.close().closeAllConnections();
    context.mock.reset();
  }
  assert.deepEqual(complaints.flatMap(({ mock }) => mock.calls.map((call) => call.arguments)), []);
  assert.equal(seen.length, events.length);
  // The client takes a stream that is cut short without a word.
  assert.match(seen.at(-1), /^RUN_(FINISHED|ERROR)$/);
  return agent.messages;
}

const textOf = (messages, role) =>
  messages.flatMap((message) => (message.role === role ? (message.content ?? []) : [])).join("");
const callsOf = (messages) => messages.flatMap((message) => message.toolCalls ?? []);

/**
 * Asserts OpenAI's ordering rule on each agent's messages:
 * an assistant message's calls are answered before the next assistant message.
 */
function assertOrderingRule(messages) {
  for (const history of Map.groupBy(messages, (message) => message.subagentRunId).values()) {
    let unanswered = new Set();
    for (const { id, role, toolCalls = [], toolCallId } of history) {
      if (role === "tool" && callsOf(history).some((call) => call.id === toolCallId)) {
        assert.ok(unanswered.delete(toolCallId), `result ${id} does not follow its call`);
      } else if (role === "assistant") {
        assert.deepEqual([...unanswered], [], `message ${id} separates calls from their results`);
        unanswered = new Set(toolCalls.map((call) => call.id));
      }
    }
  }
}

/** Asserts the rule for the official client's `messages`, and that `wire fold` gives the same. */
function assertValidHistory(messages, sse) {
  assertOrderingRule(messages);
  const { stdout } = spawnSync(WIRE, ["fold", "-"], { input: sse, encoding: "utf8", maxBuffer: 2 ** 28 });
  const summarize = ({ id, content, toolCalls }) => [id, content, toolCalls?.map((call) => call.function)];
  assert.deepEqual(JSON.parse(stdout).messages.map(summarize), messages.map(summarize));
}

test("parallel calls are one assistant message, and late arguments are appended", async (context) => {
  const lines = readFileSync("agui-observer/tests/fixtures/axio/parallel-calls.jsonl", "utf8").split("\n");
  const encode = (type, data) => JSON.stringify({ version: 1, type, data: { index: 0, ...data } });
  const encodeArguments = (text) => encode("ToolInputDelta", { tool_use_id: "c1", partial_json: text });
  lines.splice(1, 1, encodeArguments('{"a":'), encode("BlockEnd"), encodeArguments("1}"), encode("TextDelta", { delta: "Hi" }));
  const { stdout } = spawnSync(WIRE, ["observe", "-", "--to", "sse"], { input: lines.join("\n"), encoding: "utf8" });
  const messages = await accepted(context, stdout);
  assertValidHistory(messages, stdout);
  assert.deepEqual(messages.map(({ content }) => content), ["Hi"]);
  assert.deepEqual(callsOf(messages).map((call) => call.function.arguments), ['{"a":1}', "{}"]);
});

const axio = join(WIRE_SHARED, "recordings/axio");
const runs = readdirSync(axio).filter((name) => /(?<!all-events)\.jsonl$/.test(name));
assert.ok(runs.length >= 16);
for (const name of runs) {
  test(`axio ${name}`, async (context) => {
    const { status, stdout, stderr } = observe(join(axio, name));
    assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
    const messages = await accepted(context, stdout);
    assertValidHistory(messages, stdout);

    const source = parseLines(readFileSync(join(axio, name), "utf8"));
    const data = (...types) => source.filter(({ type }) => types.includes(type)).map((e) => e.data);
    const words = (...types) => data(...types).map(({ delta, text }) => delta ?? text).join("");
    assert.equal(textOf(messages, "assistant"), words("TextDelta", "Refusal"));
    assert.equal(textOf(messages, "reasoning"), words("ReasoningDelta"));
    assert.equal(
      messages.map((message) => message.encryptedValue ?? "").join(""),
      data("ReasoningSignature", "TextSignature").map(({ signature }) => signature).join(""),
    );
    const recorded = data("ToolUseStart").map(({ tool_use_id: id, name }) => {
      const deltas = data("ToolInputDelta").filter((delta) => delta.tool_use_id === id);
      return { name, arguments: deltas.map((delta) => delta.partial_json).join("") };
    });
    assert.deepEqual(callsOf(messages).map((call) => call.function), recorded);
    for (const { tool_use_id: id, is_error: failed, content } of data("ToolResult")) {
      const result = messages.find((message) => message.toolCallId === id);
      assert.equal(result.content, failed ? "The tool call failed." : content);
      assert.equal(result.metadata?.["wire.failed"] ?? false, failed);
    }
  });
}

const a13n = join(WIRE_SHARED, "recordings/a13n");
const sources = readdirSync(a13n).filter((name) => name.endsWith(".source.jsonl"));
assert.ok(sources.length >= 47);
for (const name of sources) {
  test(`a13n ${name}`, async (context) => {
    const { stdout } = observe(join(a13n, name));
    const messages = await accepted(context, stdout);
    assertValidHistory(messages, stdout);
    // The harness says what a call's arguments finally were when it runs the call.
    const calls = callsOf(messages);
    for (const { event } of parseLines(readFileSync(join(a13n, name), "utf8"))) {
      const call = calls.find(({ id }) => id === event?.part?.tool_call_id);
      if (call && event.event_kind === "function_tool_call" && typeof event.part.args === "string") {
        assert.equal(call.function.arguments, event.part.args);
      }
    }
  });
}

// The library's own output for arbitrary items, which reaches every repair and every event type.
const generated = readdirSync(WIRE_STREAMS);
assert.ok(generated.length >= 100);
test("arbitrary items", async (context) => {
  for (const name of generated) {
    await accepted(context, readFileSync(join(WIRE_STREAMS, name), "utf8")).catch((error) => {
      throw new Error(name, { cause: error });
    });
  }
});
