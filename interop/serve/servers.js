// Real servers on loopback for the tests beside this file. Each ends with its test.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("node:test").TestContext} Test */

export const SCRIPTED = [process.execPath, join(import.meta.dirname, "scripted-harness.js")];

/** @param {Test} test */
export function createTemporaryDirectory(test) {
  const folder = mkdtempSync(join(tmpdir(), "wire-"));
  test.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * A tokens file in which `user-N` has the token `token-N`.
 * @param {Test} test
 */
export function tokensFile(test) {
  const path = join(createTemporaryDirectory(test), "tokens");
  writeFileSync(path, Array.from({ length: 32 }, (_, n) => `user-${n} token-${n}\n`).join(""));
  return path;
}

/**
 * Starts a program and waits for a line of its stdout.
 * @param {Test} test
 * @param {string[]} command
 * @param {RegExp} ready
 * @param {Record<string, string>} [env]
 */
export async function start(test, [program, ...args], ready, env) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  test.after(() => void child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (chunk) => (log += chunk));
  /** @type {RegExpExecArray} */
  const match = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => {
      const found = ready.exec(line);
      if (found) resolve(found);
    });
    child.on("close", (status) => reject(new Error(`exit status ${status}: ${log}`)));
  });
  return { child, match, log: () => log };
}

/**
 * Starts `wire serve` with a state folder of its own.
 * @param {Test} test
 * @param {string[]} options
 * @param {string[]} [harness]
 */
export async function startWire(test, options, harness = SCRIPTED) {
  const command = [String(process.env.WIRE), "serve", "--listen", "127.0.0.1:0", ...options];
  const ready = options.includes("--tokens") ? /^listening on (.+)/ : /^open (.+)\/#token=(.+)/;
  // a13n would otherwise fetch its catalogue of models.
  const env = { XDG_STATE_HOME: createTemporaryDirectory(test), A13N_OFFICIAL_MODELS_AUTO_UPDATE: "0" };
  const { match, ...server } = await start(test, [...command, "--", ...harness], ready, env);
  return { ...server, url: match[1], token: match[2] };
}

/**
 * Starts a Redis server, which `restart` starts again on the same port and folder.
 * @param {Test} test
 * @param {string[]} [options]
 */
export async function startRedis(test, options = []) {
  const probe = createServer();
  const port = await listen(probe);
  await once(probe.close(), "close");
  const place = ["--bind", "127.0.0.1", "--port", String(port), "--dir", createTemporaryDirectory(test)];
  const server = ["redis-server", ...place, "--save", "", ...options];
  const restart = () => start(test, server, /Ready to accept/);
  const command = (/** @type {string[]} */ ...words) =>
    String(execFileSync("redis-cli", ["-p", String(port), ...words]));
  return { ...(await restart()), command, url: `redis://127.0.0.1:${port}`, restart };
}

/** @param {import("node:net").Server} server */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/**
 * A proxy that breaks connections. For each one, `plan` names the server and how many bytes of
 * its answer get through; then the connection closes or, with `hang`, goes silent.
 * @param {Test} test
 * @param {() => { url: string, bytes?: number, hang?: boolean }} plan
 */
export async function startProxy(test, plan) {
  /** @type {Set<import("node:net").Socket>} */
  const clients = new Set();
  const proxy = { url: "", cuts: 0, cutAll: () => clients.forEach((client) => client.destroy()) };
  const server = createServer({ noDelay: true }, (client) => {
    const { url, bytes = Infinity, hang = false } = plan();
    const upstream = connect(Number(new URL(url).port), "127.0.0.1");
    let left = bytes;
    clients.add(client);
    client.on("data", (chunk) => upstream.write(chunk));
    client.on("close", () => (clients.delete(client), upstream.destroy()));
    upstream.on("close", () => hang || client.end());
    upstream.on("data", (/** @type {Buffer} */ chunk) => {
      client.write(chunk.subarray(0, left));
      if ((left -= chunk.length) > 0) return;
      proxy.cuts++;
      upstream.destroy();
    });
    for (const socket of [client, upstream]) socket.on("error", () => {});
  });
  proxy.url = `http://127.0.0.1:${await listen(server)}`;
  test.after(() => (server.close(), proxy.cutAll()));
  return proxy;
}

/**
 * Waits for a condition, and fails if it takes more than `seconds`.
 * @param {number} seconds
 * @param {() => unknown} condition
 */
export async function within(seconds, condition) {
  for (const deadline = Date.now() + seconds * 1000; !(await condition()); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`not within ${seconds} s: ${condition}`);
  }
}

/**
 * The Lehmer generator: returns a function that gives a whole number below `limit`.
 * @param {number} seed
 */
export function seeded(seed) {
  return (/** @type {number} */ limit) => (seed = (seed * 48271) % 0x7fffffff) % limit;
}
