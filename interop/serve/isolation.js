// A `wire serve` under a memory cap, on which a second subject streams throughout, and raw clients.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Worker } from "node:worker_threads";

import { bearer } from "./client.js";
import { createTemporaryDirectory, startWire } from "./servers.js";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {{ url: string }} Server */

export const MIB = 1 << 20;
/** Each subject's token is its name. isolation-harness.sh has a behaviour for each. */
const SUBJECTS = ["bystander", "counter", "noisy", "saver", "endless", "hung"];

// With one worker, anything that blocks the runtime also blocks the bystander.
process.env.TOKIO_WORKER_THREADS = "1";

/**
 * @param {Test} test
 * @param {string[]} [options]
 * @param {number} [capBytes] The limit on the server's address space.
 */
export async function startSharedServer(test, options = [], capBytes = 1024 * MIB) {
  const directory = createTemporaryDirectory(test);
  const tokensPath = join(directory, "tokens");
  writeFileSync(tokensPath, SUBJECTS.map((subject) => `${subject} ${subject}\n`).join(""));
  const harness = ["sh", join(import.meta.dirname, "isolation-harness.sh"), directory];
  const server = await startWire(test, ["--tokens", tokensPath, ...options], harness);
  const serverPid = Number(server.child.pid);

  const workerData = { url: server.url, serverPid };
  const bystander = new Worker(join(import.meta.dirname, "bystander.js"), { workerData });
  /** @type {unknown} */
  let bystanderError;
  bystander.on("error", (error) => (bystanderError = error));
  test.after(() => bystander.terminate());
  await once(bystander, "message");

  const setLimit = (/** @type {string} */ option) => execFileSync("prlimit", [`--pid=${serverPid}`, option]);
  // Only now, as Node.js, the bystander's harness, would inherit it and reserves more than that.
  setLimit(`--as=${capBytes}`);
  const readStatusBytes = (/** @type {string} */ field) =>
    1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${serverPid}/status`, "utf8"))?.[1]);
  const baselineBytes = readStatusBytes("VmRSS");

  /** Returns the peak memory growth, and the bystander's longest gaps since the last call. */
  async function measure() {
    assert.ifError(bystanderError);
    bystander.postMessage("report");
    const [gaps] = /** @type {[import("./bystander.js").Gaps]} */ (await once(bystander, "message"));
    const peakBytes = readStatusBytes("VmHWM") - baselineBytes;
    const [gap, stall] = [gaps.gapMs.toFixed(0), gaps.stallMs.toFixed(0)];
    test.diagnostic(`peak +${(peakBytes / MIB).toFixed(1)} MiB; gap ${gap} ms, ${stall} ms without CPU waits`);
    return { peakBytes, ...gaps };
  }
  return { ...server, directory, setLimit, measure };
}

/**
 * Runs `scenario` on a new server until the bystander is not stalled, three times at most: a
 * virtual machine can pause for longer than the limit. Exceeding `maxPeakBytes` fails at once.
 * @param {() => ReturnType<typeof startSharedServer>} startServer
 * @param {{ maxPeakBytes: number, maxStallMs?: number }} limits
 * @param {(server: Awaited<ReturnType<typeof startSharedServer>>) => Promise<unknown>} scenario
 */
export async function assertIsolated(startServer, { maxPeakBytes, maxStallMs = 1000 }, scenario) {
  for (let attempt = 1; ; attempt++) {
    const server = await startServer();
    await scenario(server);
    const { peakBytes, stallMs } = await server.measure();
    server.child.kill("SIGKILL");
    assert(peakBytes <= maxPeakBytes, `memory grew by ${peakBytes} bytes; the limit is ${maxPeakBytes}`);
    if (stallMs <= maxStallMs) return;
    assert(attempt < 3, `the bystander stalled for ${stallMs} ms`);
  }
}

export const createInput = (runId = "r") => JSON.stringify({ threadId: runId, runId, messages: [] });

/**
 * Posts on a new connection and reads the whole response.
 * @param {Server} server
 * @param {string} subject
 * @param {string | Buffer} [body]
 * @param {Record<string, string>} [extraHeaders]
 */
export async function postInput({ url }, subject, body = createInput(), extraHeaders = {}) {
  const headers = { ...bearer(subject), "content-type": "application/json", ...extraHeaders };
  const [response] = await once(request(`${url}/agui`, { method: "POST", headers, agent: false }).end(body), "response");
  return { status: Number(response.statusCode), text: await text(response) };
}

/**
 * Connects and sends `prefix`. The socket is paused, so it reads nothing until it is told to.
 * @param {Test} test
 * @param {Server} server
 * @param {string} prefix
 */
export async function openConnection(test, { url }, prefix) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  test.after(() => void socket.destroy());
  await once(socket, "connect");
  socket.write(prefix);
  return socket;
}

/**
 * Keeps the receive buffer at Linux's initial 128 KiB. The kernel otherwise grows it at random, and
 * with it the steps in which the server sees a reader's progress. Node.js cannot set this option.
 * @param {import("node:net").Socket} socket
 */
export async function fixReceiveBufferSize(socket) {
  const script = "from socket import *; socket(fileno=3).setsockopt(SOL_SOCKET, SO_RCVBUF, 64 << 10)";
  const child = spawn("python3", ["-c", script], { stdio: ["ignore", "inherit", "inherit", socket] });
  assert.deepEqual(await once(child, "exit"), [0, null]);
}

/** @param {string} subject @param {string} framingHeader */
export const formatPostHead = (subject, framingHeader) =>
  `POST /agui HTTP/1.1\r\nhost: wire\r\nauthorization: Bearer ${subject}\r\n` +
  `content-type: application/json\r\n${framingHeader}\r\n\r\n`;

/**
 * Completes a WebSocket handshake, and returns the paused TCP socket.
 * @param {Test} test
 * @param {Server} server
 * @param {string} subject
 */
export async function openRawWebSocket(test, server, subject) {
  const head =
    `GET /ws HTTP/1.1\r\nhost: wire\r\nauthorization: Bearer ${subject}\r\nconnection: upgrade\r\n` +
    `upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${"A".repeat(22)}==\r\n\r\n`;
  const socket = await openConnection(test, server, head);
  await once(socket, "readable");
  assert.match(String(socket.read()), /^HTTP\/1.1 101/);
  return socket;
}

/**
 * A frame header whose mask is zero, so that the payload follows unchanged.
 * @param {number} firstByte The FIN bit and the opcode.
 * @param {number} length Either below 126 or above 65,535.
 */
export function createFrameHeader(firstByte, length) {
  if (length < 126) return Buffer.from([firstByte, 0x80 | length, 0, 0, 0, 0]);
  const header = Buffer.alloc(14);
  header.set([firstByte, 0xff]);
  header.writeBigUInt64BE(BigInt(length), 2);
  return header;
}

/**
 * Resolves once the kernel has taken `data`, or the socket has failed.
 * @param {import("node:net").Socket} socket
 * @param {string | Buffer} data
 */
export const writeAll = (socket, data) => new Promise((resolve) => socket.write(data, () => resolve(true)));
