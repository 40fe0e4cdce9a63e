// Redis deployments on loopback, and a proxy that injects faults. Each ends with its test.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";

import { listen, createTemporaryDirectory, start, within } from "../serve/servers.js";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {import("node:net").Socket} Socket */
/** @typedef {Awaited<ReturnType<typeof startNode>>} Node */

const manual = readFileSync(join(import.meta.dirname, "../../docs/resuming.md"), "utf8");
/** The manual's ACL line, which defines the credentials `wire:PASSWORD`. */
export const ACL_COMMAND = String(/^ACL SETUSER .*/m.exec(manual)).split(" ");

/** @param {string} program @param {string[]} args */
export const runProgram = async (program, args) =>
  (await promisify(execFile)(program, args)).stdout.trim();

// Below the ephemeral range, where no outgoing connection can take a port before its server does.
let nextPort = 20_000 + (process.pid % 100) * 100;

/** @returns {Promise<number>} */
export async function findFreePort() {
  const [probe, port] = [createServer(), nextPort++];
  try {
    await once(probe.listen(port, "127.0.0.1"), "listening");
  } catch {
    return findFreePort();
  }
  await once(probe.close(), "close");
  return port;
}

/**
 * Starts a server, or a Sentinel, from configuration lines. `url` has the manual's credentials.
 * @param {Test} test
 * @param {string[]} [configuration]
 */
export async function startNode(test, configuration = [], { isSentinel = false } = {}) {
  const [port, directory] = [await findFreePort(), createTemporaryDirectory(test)];
  const lines = [`port ${port}`, "bind 127.0.0.1", `dir ${directory}`, ...configuration];
  if (!isSentinel) {
    lines.push('save ""', "repl-diskless-sync-delay 0", `user ${ACL_COMMAND.slice(2).join(" ")}`);
  }
  const path = join(directory, "redis.conf");
  writeFileSync(path, lines.join("\n"));
  const command = [process.env.REDIS_SERVER ?? "redis-server", path];
  if (isSentinel) command.push("--sentinel");
  const launch = async () => (await start(test, command, /Ready to accept|Sentinel ID/)).child;
  const node = {
    port,
    child: await launch(),
    address: `127.0.0.1:${port}`,
    url: `redis://wire:PASSWORD@127.0.0.1:${port}`,
    query: (/** @type {string[]} */ ...words) =>
      runProgram("redis-cli", ["-p", String(port), ...words]),
    async kill() {
      node.child.kill("SIGKILL");
      await once(node.child, "close");
    },
    async restart() {
      node.child = await launch();
    },
  };
  return node;
}

/** @param {Node} node @param {string[]} command @param {RegExp} expected */
export const waitForReply = (node, command, expected) =>
  within(90, async () => expected.test(await node.query(...command)));

/** @param {Node} node */
const waitForReplication = (node) =>
  waitForReply(node, ["INFO", "replication"], /master_link_status:up/);

/**
 * Starts three primaries, each with a replica.
 * @param {Test} test
 * @param {string[]} [configuration]
 */
export async function startCluster(test, configuration = []) {
  const startMember = async () =>
    startNode(test, [
      "cluster-enabled yes",
      `cluster-port ${await findFreePort()}`,
      "cluster-node-timeout 3000",
      "cluster-replica-validity-factor 0",
      // A replica whose offset is 0 does not stand for election.
      "repl-ping-replica-period 1",
      ...configuration,
    ]);
  const nodes = await Promise.all(Array.from({ length: 6 }, startMember));
  const create = ["--cluster", "create", ...nodes.map((node) => node.address)];
  await runProgram("redis-cli", [...create, "--cluster-replicas", "1", "--cluster-yes"]);
  const [primaries, replicas] = [nodes.slice(0, 3), nodes.slice(3)];
  await Promise.all(replicas.map(waitForReplication));
  for (const node of nodes) {
    await waitForReply(node, ["CLUSTER", "INFO"], /cluster_state:ok/);
    await waitForReply(node, ["CLUSTER", "NODES"], /(slave.*){3}/s);
  }
  return { nodes, primaries, replicas };
}

/**
 * Starts a primary, a replica and three Sentinels with the password `SECRET`, which monitor the
 * service `main`.
 * @param {Test} test
 */
export async function startSentinels(test) {
  const primary = await startNode(test);
  const replica = await startNode(test, [`replicaof 127.0.0.1 ${primary.port}`]);
  await waitForReplication(replica);
  const configuration = [
    "requirepass SECRET",
    `sentinel monitor main 127.0.0.1 ${primary.port} 2`,
    "sentinel down-after-milliseconds main 2000",
    "sentinel failover-timeout main 5000",
  ];
  const startSentinel = () => startNode(test, configuration, { isSentinel: true });
  const sentinels = await Promise.all(Array.from({ length: 3 }, startSentinel));
  for (const sentinel of sentinels) {
    const command = ["-a", "SECRET", "SENTINEL", "MASTER", "main"];
    await waitForReply(sentinel, command, /num-slaves\n1\nnum-other-sentinels\n2/);
  }
  return { primary, replica, sentinels };
}

/**
 * Starts a TCP proxy to `node`. `filter` sees each chunk, and returns how many of its bytes to
 * forward before the connection is closed, or undefined to forward it and go on.
 * @param {Test} test
 * @param {Node} node
 */
export async function startFaultProxy(test, node) {
  /** @type {Set<Socket>} */
  const sockets = new Set();
  const proxy = {
    port: 0,
    url: "",
    targetPort: node.port,
    /** @type {(chunk: Buffer, direction: "request" | "reply", client: Socket) => number | void} */
    filter: () => undefined,
    /** While set, connections stay open and their data is discarded. */
    isDiscarding: false,
    closeConnections: () => sockets.forEach((socket) => socket.destroy()),
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: proxy.targetPort, host: "127.0.0.1", noDelay: true });
    let hasLostData = false;
    /** @param {Socket} source @param {Socket} sink @param {"request" | "reply"} direction */
    const forward = (source, sink, direction) => {
      sockets.add(source);
      source.on("error", () => {});
      source.on("close", () => (sockets.delete(source), sink.destroySoon()));
      source.on("data", (/** @type {Buffer} */ chunk) => {
        if ((hasLostData ||= proxy.isDiscarding)) return;
        const byteCount = proxy.filter(chunk, direction, client);
        sink.write(chunk.subarray(0, byteCount ?? chunk.length));
        if (byteCount !== undefined) source.destroy();
      });
    };
    forward(client, upstream, "request");
    forward(upstream, client, "reply");
  });
  proxy.port = await listen(server);
  proxy.url = `redis://wire:PASSWORD@127.0.0.1:${proxy.port}`;
  test.after(() => (server.close(), proxy.closeConnections()));
  return proxy;
}
