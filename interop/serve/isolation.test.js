// One subject's uploads, pings, log output and hung turns do not affect another subject's stream.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  assertIsolated,
  createFrameHeader,
  createInput,
  fixReceiveBufferSize,
  formatPostHead,
  MIB,
  openConnection,
  openRawWebSocket,
  postInput,
  startSharedServer,
  writeAll,
} from "./isolation.js";
import { within } from "./servers.js";

const UPLOAD_BYTES = 8 * MIB;
const CHUNK = Buffer.alloc(128 << 10, " ");
const BODY_PREFIXES = {
  "content-length": formatPostHead("counter", `content-length: ${UPLOAD_BYTES + 1}`),
  chunked: `${formatPostHead("counter", "transfer-encoding: chunked")}${UPLOAD_BYTES.toString(16)}\r\n`,
};

/** Sends `UPLOAD_BYTES`, or less if the server responds first. Returns any response. */
async function sendUnfinishedUpload(socket) {
  let response = "";
  socket.on("data", (chunk) => (response += chunk));
  for (let sentBytes = 0; sentBytes < UPLOAD_BYTES && !response; sentBytes += CHUNK.length) {
    await writeAll(socket, CHUNK);
    await sleep(0);
  }
  return response;
}

describe("memory", { timeout: 900_000 }, () => {
  for (const [framing, uploadCount] of [["content-length", 330], ["chunked", 330], ["content-length", 3300]]) {
    test(`${uploadCount} unfinished 8 MiB uploads, ${framing}`, (t) =>
      assertIsolated(() => startSharedServer(t), { maxPeakBytes: 256 * MIB }, async (server) => {
        const uploads = [];
        while (uploads.length < uploadCount) {
          uploads.push(sendUnfinishedUpload(await openConnection(t, server, BODY_PREFIXES[framing])));
        }
        const responses = await Promise.all(uploads);
        assert(responses.filter((response) => response.startsWith("HTTP/1.1 429")).length > uploadCount / 2);
        assert.match((await postInput(server, "hung", "{")).text, /invalid_input/);
      }));
  }

  for (const socketCount of [25, 250]) {
    test(`${socketCount} sockets with an unfinished 8 MiB message`, (t) =>
      assertIsolated(() => startSharedServer(t), { maxPeakBytes: 256 * MIB }, async (server) => {
        const frame = Buffer.concat([createFrameHeader(0x01, UPLOAD_BYTES), Buffer.alloc(UPLOAD_BYTES, " ")]);
        for (let index = 0; index < socketCount; index++) await writeAll(await openRawWebSocket(t, server, "counter"), frame);
      }));
  }

  test("open sockets keep no buffer of an earlier message", (t) =>
    assertIsolated(() => startSharedServer(t), { maxPeakBytes: 4 * UPLOAD_BYTES }, async (server) => {
      const frame = Buffer.concat([createFrameHeader(0x81, UPLOAD_BYTES), Buffer.alloc(UPLOAD_BYTES, " ")]);
      for (let index = 0; index < 20; index++) {
        const socket = await openRawWebSocket(t, server, "counter");
        socket.write(frame);
        assert.match(String(await once(socket, "data")), /invalid_input/);
      }
    }));

  for (const scale of [1, 10]) {
    test(`${30 * scale} MiB of pings from a socket that never reads`, (t) =>
      assertIsolated(() => startSharedServer(t), { maxPeakBytes: 4 * MIB }, async (server) => {
        const socket = await openRawWebSocket(t, server, "counter");
        const ping = Buffer.concat([createFrameHeader(0x89, 125), Buffer.alloc(125)]);
        const pings = Buffer.alloc(8000 * ping.length, ping);
        for (let index = 0; index < 30 * scale; index++) {
          if (!(await Promise.race([writeAll(socket, pings), sleep(1000, false)]))) break;
        }
      }));

    test(`${30 * scale} MB of log lines while stderr's reader is paused`, (t) =>
      assertIsolated(() => startSharedServer(t), { maxPeakBytes: 32 * MIB }, async (server) => {
        const lineCount = 30_000 * scale;
        writeFileSync(join(server.directory, "line_count"), String(lineCount));
        server.child.stderr.pause();
        assert.match((await postInput(server, "noisy")).text, /RUN_FINISHED/);
        server.child.stderr.resume();
        await within(60, () => server.log().includes("dropped log lines"));
        const reports = [...server.log().matchAll(/dropped log lines line_count=(\d+)/g)];
        const droppedCount = reports.reduce((sum, [, count]) => sum + Number(count), 0);
        const writtenCount = server.log().split("stderr: 0").length - 1;
        // The turn's own lines may be dropped too.
        assert(Math.abs(droppedCount + writtenCount - lineCount) < 100, `${droppedCount} + ${writtenCount}`);
      }));
  }
});

describe("timeouts and failures", { concurrency: true, timeout: 300_000 }, () => {
  test("SIGTERM ends the server while stderr's reader is paused", async (t) => {
    const server = await startSharedServer(t);
    writeFileSync(join(server.directory, "line_count"), "2000");
    server.child.stderr.pause();
    assert.match((await postInput(server, "noisy")).text, /RUN_FINISHED/);
    await server.measure();
    server.child.kill("SIGTERM");
    assert.deepEqual(await once(server.child, "exit"), [0, null]);
  });

  test("a trickled head, body or message is closed", async (t) => {
    const server = await startSharedServer(t, ["--request-timeout", "2"]);
    const webSocket = await openRawWebSocket(t, server, "counter");
    webSocket.write(createFrameHeader(0x81, UPLOAD_BYTES));
    const prefixes = ["POST /", "GET / HTTP/1.1\r\nhost: wire\r\n\r\nGET /", ...Object.values(BODY_PREFIXES)];
    const sockets = [webSocket, ...(await Promise.all(prefixes.map((prefix) => openConnection(t, server, prefix))))];
    const interval = setInterval(() => sockets.forEach((socket) => socket.resume().write("x")), 200);
    t.after(() => clearInterval(interval));
    await within(60, () => sockets.every((socket) => socket.destroyed));
    await server.measure();
  });

  test("a harness may save for 7 s after its terminal event", async (t) => {
    const server = await startSharedServer(t);
    assert.match((await postInput(server, "saver")).text, /RUN_FINISHED/);
    await within(60, () => existsSync(join(server.directory, "saved")));
    await server.measure();
  });

  test("a hung harness times out", async (t) => {
    const server = await startSharedServer(t, ["--idle-timeout", "8"]);
    assert.match((await postInput(server, "hung")).text, /"code":"idle_timeout"/);
    await server.measure();
  });

  test("a steady slow reader is kept, and a stalled one is dropped", async (t) => {
    // 2 KiB/s under the default timeout of 120 s, 30 times as fast.
    const [stallSeconds, bytesPerSecond] = [4, 60 << 10];
    const server = await startSharedServer(t, ["--stall-timeout", String(stallSeconds)]);
    const formatPost = (input) => formatPostHead("endless", `content-length: ${input.length}`) + input;
    const slowSockets = [await openConnection(t, server, ""), await openRawWebSocket(t, server, "endless")];
    await Promise.all(slowSockets.map(fixReceiveBufferSize));
    await openConnection(t, server, formatPost(createInput("stalled")));
    slowSockets[0].write(formatPost(createInput("http")));
    const message = `{"version":1,"type":"start","input":${createInput("socket")}}`;
    slowSockets[1].write(Buffer.concat([createFrameHeader(0x81, message.length), Buffer.from(message)]));

    const start = performance.now();
    const getElapsedSeconds = () => (performance.now() - start) / 1000;
    const readSlowly = async (socket) => {
      for (let readBytes = 0; getElapsedSeconds() < 3 * stallSeconds; await sleep(10)) {
        for (let chunk; readBytes < getElapsedSeconds() * bytesPerSecond && (chunk = socket.read(1024)); ) {
          readBytes += chunk.length;
        }
      }
    };
    await Promise.all(slowSockets.map(readSlowly));
    const cancelledRuns = [...server.log().matchAll(/run="(\w+)".*turn cancelled/g)].map(([, runId]) => runId);
    assert.deepEqual(cancelledRuns, ["stalled"]);
    await server.measure();
  });

  test("without file descriptors a turn gets 503, and keeps its runId", async (t) => {
    const [server, descriptorLimit] = [await startSharedServer(t), 64];
    server.setLimit(`--nofile=${descriptorLimit}`);
    // The limit applies to a descriptor's number, and an inherited one may be above it.
    const countDescriptors = () => readdirSync(`/proc/${server.child.pid}/fd`).filter((fd) => fd < descriptorLimit).length;
    const [baselineCount, sockets] = [countDescriptors(), []];
    for (const [freeCount, code, logLine] of [
      [3, "harness_unavailable", /the harness is not ready.*Too many open files/],
      [0, "overloaded", /cannot accept a connection.*Too many open files/],
    ]) {
      while (baselineCount + sockets.length < descriptorLimit - freeCount) sockets.push(await openConnection(t, server, ""));
      await within(20, () => countDescriptors() === descriptorLimit - freeCount);
      const response = await postInput(server, "counter");
      assert.deepEqual([response.status, JSON.parse(response.text).error.code], [503, code]);
      await within(20, () => logLine.test(server.log()) && countDescriptors() === descriptorLimit - freeCount);
    }
    sockets.forEach((socket) => socket.destroy());
    await within(20, () => countDescriptors() === baselineCount);
    assert.match((await postInput(server, "counter")).text, /RUN_FINISHED/);
    await server.measure();
  });
});
