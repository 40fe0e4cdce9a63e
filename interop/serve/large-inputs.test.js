// A large input takes memory in proportion to its size, and stalls no other subject's stream.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  assertIsolated,
  createFrameHeader,
  MIB,
  openRawWebSocket,
  postInput,
  startSharedServer,
} from "./isolation.js";

const USUAL_BYTES = 29 * MIB;

/** Just under the limit on an input's items. */
const ITEM_COUNT = 99_000;

/**
 * The members after the ids, as prefix, repeated item and suffix. `######` is a unique id, and `*`
 * is padding that makes `ITEM_COUNT` items fill the body. `rejection` matches the expected error.
 */
const SHAPES = {
  "nested arrays in state": { parts: ['"messages":[],"state":[', "[1],", "[1]]"] },
  "keys in forwardedProps": { parts: ['"messages":[],"forwardedProps":{', '"######":0,', '"":0}'] },
  "one string": { parts: ['"messages":[{"id":"m","role":"user","content":"', "word\\n\\u00e9 ", '"}]'] },
  messages: { parts: ['"messages":[', '{"id":"######","role":"user","content":"*"},', '{"id":"m","role":"assistant"}]'] },
  "message ids": { parts: ['"messages":[', '{"id":"######*","role":"assistant"},', '{"id":"m","role":"assistant"}]'] },
  "content parts": {
    parts: ['"messages":[{"id":"m","role":"user","content":[', '{"type":"text","text":"*"},', '{"type":"text","text":""}]}]'],
  },
  "tool call ids": {
    parts: [
      '"messages":[{"id":"m","role":"assistant","toolCalls":[',
      '{"id":"######*","type":"function","function":{"name":"f","arguments":""}},',
      '{"id":"c","type":"function","function":{"name":"f","arguments":""}}]}]',
    ],
  },
  "tool names": { parts: ['"messages":[],"tools":[', '{"name":"######*","description":""},', '{"name":"f","description":""}]'] },
  "unknown members": { parts: ['"messages":[],', '"######":0,', '"":0'] },
  "too many messages": {
    parts: ['"messages":[', '{"id":"######","role":"assistant"},', '{"id":"m","role":"assistant"}]'],
    rejection: /invalid_input.*limit is 100000/,
  },
  "an error at the end": {
    parts: ['"messages":[', '{"id":"######","role":"user","content":"*"},', "1]"],
    rejection: /invalid_input.*messages\[/,
  },
};

function createBody(shape, sizeBytes) {
  const [prefix, template, suffix] = SHAPES[shape].parts;
  const item = template.replace("*", "x".repeat(Math.ceil(sizeBytes / ITEM_COUNT) - template.length + 1));
  const itemCount = Math.floor(sizeBytes / item.length);
  const items = Buffer.alloc(itemCount * item.length, item);
  const idOffset = item.indexOf("######");
  for (let index = 0; idOffset >= 0 && index < itemCount; index++) {
    items.write(index.toString(36), index * item.length + idOffset);
  }
  return Buffer.concat([Buffer.from(`{"threadId":"t","runId":"r",${prefix}`), items, Buffer.from(`${suffix}}`)]);
}

/** Each returns what the server sent. */
const TRANSPORTS = {
  http: async (t, server, body) => (await postInput(server, "counter", body)).text,
  chunked: async (t, server, body) => (await postInput(server, "counter", body, { "transfer-encoding": "chunked" })).text,
  async socket(t, server, body) {
    const socket = await openRawWebSocket(t, server, "counter");
    const prefix = '{"version":1,"type":"start","input":';
    for (const part of [createFrameHeader(0x81, prefix.length + body.length + 1), prefix, body, "}"]) socket.write(part);
    let received = "";
    for await (const chunk of socket) if (/"type":"(end|error)".*}/.test((received += chunk))) break;
    return received;
  },
};

const CASES = [
  ...Object.keys(SHAPES).map((shape) => [shape, "http", 1]),
  ["nested arrays in state", "chunked", 1],
  ["nested arrays in state", "socket", 1],
  ["messages", "socket", 1],
  ["nested arrays in state", "http", 10],
  ["messages", "socket", 10],
  ["one string", "chunked", 10],
];

for (const [shape, transport, scale] of CASES) {
  test(`${29 * scale} MiB of ${shape}, ${transport}`, { timeout: 600_000 }, async (t) => {
    const body = createBody(shape, scale * USUAL_BYTES);
    // The raw socket answers no ping, which matters if the machine is slow enough.
    const options = ["--stall-timeout", "0", "--max-body-bytes", String(scale * 32 * MIB)];
    // 50 ms is the requirement under the default limit on a body.
    const maxStallMs = scale > 1 ? 250 : 50;
    const startServer = () => startSharedServer(t, options, (scale > 1 ? 2048 : 1024) * MIB);
    const { rejection } = SHAPES[shape];
    await assertIsolated(startServer, { maxPeakBytes: 4 * body.length, maxStallMs }, async (server) => {
      const response = await TRANSPORTS[transport](t, server, body);
      if (rejection) return assert.match(response, rejection);
      assert.match(response, /RUN_FINISHED/);
      const harnessInputBytes = Number(/"delta":"(\d+)"/.exec(response)[1]);
      assert(shape === "unknown members" || harnessInputBytes > body.length / 2);
    });
  });
}
