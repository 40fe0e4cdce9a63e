// How Redis is set up: TLS, ACLs, memory limits, and data that an earlier release wrote.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { bearer, Client } from "../serve/client.js";
import { createTemporaryDirectory, startWire, within } from "../serve/servers.js";
import { findFreePort, runProgram, startNode, waitForReply } from "./deployments.js";
import { checkStream, startReplicas, waitForProgress } from "./turns.js";

/** Creates a CA, and a certificate that it signs for both ends. Returns the paths. */
async function createCertificates(t) {
  const directory = createTemporaryDirectory(t);
  const [ca, caKey, cert, key] = ["ca", "ca-key", "cert", "key"].map((n) => join(directory, n));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc".split(" ");
  await runProgram("openssl", [...request, "-subj", "/CN=ca", "-out", ca, "-keyout", caKey]);
  await runProgram("openssl", [
    ...[...request, "-subj", "/CN=leaf", "-out", cert, "-keyout", key, "-CA", ca, "-CAkey", caKey],
    ...["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"],
  ]);
  const configuration = [`tls-ca-cert-file ${ca}`, `tls-cert-file ${cert}`, `tls-key-file ${key}`];
  const options = ["--redis-ca", ca, "--redis-cert", cert, "--redis-key", key];
  return { configuration, options };
}

async function checkTurnOnBothReplicas({ startHeldTurns, releaseTurns }) {
  const [{ runId, poster, reader }] = await startHeldTurns("run", 1);
  releaseTurns();
  await checkStream(poster, runId);
  await checkStream(reader, runId);
}

describe("configuration", { concurrency: 3, timeout: 300_000 }, () => {
  test("TLS with a private CA and a client certificate", async (t) => {
    const [{ configuration, options }, port] = [await createCertificates(t), await findFreePort()];
    const node = await startNode(t, [`tls-port ${port}`, ...configuration]);
    const url = `rediss://wire:PASSWORD@127.0.0.1:${port}`;
    await checkTurnOnBothReplicas(await startReplicas(t, url, options));

    const [caOptions, clientOptions] = [options.slice(0, 2), options.slice(2)];
    const otherCa = (await createCertificates(t)).options.slice(0, 2);
    for (const [args, expected] of [
      [[url, ...caOptions], /cannot connect to Redis/],
      [[url, ...clientOptions], /invalid peer certificate/],
      [[url, ...otherCa, ...clientOptions], /invalid peer certificate/],
      [[url, "--redis-ca", options.at(-1)], /CA certificate has no PEM `CERTIFICATE` block/],
      [[url, "--redis-ca", "missing.pem"], /cannot read --redis-ca missing.pem/],
      [[node.url, ...options], /requires a URL with the `rediss:\/\/` scheme/],
    ]) {
      await assert.rejects(startWire(t, ["--redis", ...args]), expected);
    }
  });

  test("the TLS settings apply to the nodes that a cluster or a Sentinel reports", async (t) => {
    const { configuration, options } = await createCertificates(t);
    const startTlsNode = async (lines, settings) => {
      const port = await findFreePort();
      const node = await startNode(t, [`tls-port ${port}`, ...configuration, ...lines], settings);
      return { ...node, port, url: `rediss://wire:PASSWORD@127.0.0.1:${port}` };
    };
    const clusterLines = ["cluster-enabled yes", "tls-cluster yes"];
    const member = await startTlsNode([...clusterLines, `cluster-port ${await findFreePort()}`]);
    await member.query("CLUSTER", "ADDSLOTSRANGE", "0", "16383");
    await waitForReply(member, ["CLUSTER", "INFO"], /cluster_state:ok/);
    await checkTurnOnBothReplicas(await startReplicas(t, member.url, options));

    const monitor = `sentinel monitor main 127.0.0.1 ${(await startTlsNode([])).port} 1`;
    const sentinel = await startTlsNode([monitor, "tls-replication yes"], { isSentinel: true });
    await checkTurnOnBothReplicas(await startReplicas(t, `${sentinel.url}?sentinel=main`, options));
    const plainUrl = `redis://${sentinel.address}`;
    await assert.rejects(startWire(t, ["--redis", plainUrl]), /names a Sentinel; add `\?sentinel=/);
  });

  test("invalid settings are rejected at start", async (t) => {
    const { url, address } = await startNode(t);
    for (const [args, expected] of [
      [[`${url}?node=${address}`], /`node`, which needs a cluster or Sentinel/],
      [[`${url}?node=host`], /node="host"; expected HOST:PORT/],
      [[`${url}?sentinel=main`], /names no Sentinel/],
      [[url, "--redis-lease", "0"], /the lease is 0ns; expected 1s/],
      [[url.replace("PASSWORD", "hunter2")], /^(?!.*hunter2).*cannot connect to Redis/s],
    ]) {
      await assert.rejects(startWire(t, ["--redis", ...args]), expected);
    }
    await startWire(t, ["--redis", ""]);
  });

  test("an evicting policy gets a warning, and INFO is optional", async (t) => {
    const node = await startNode(t, ["maxmemory-policy allkeys-lru"]);
    const { servers, startReplica } = await startReplicas(t, node.url);
    await within(20, () => /WARN.*maxmemory-policy allkeys-lru/.test(servers[0].log()));
    await node.query("CONFIG", "SET", "maxmemory-policy", "noeviction");
    const server = await startReplica();
    await checkStream(await new Client(server, "token-1").post("r", { tokens: 1 }), "r");
    assert.doesNotMatch(server.log(), /maxmemory-policy/);
    assert.equal(await node.query("ACL", "LOG"), "");

    await node.query("ACL", "SETUSER", "wire", "-info");
    await checkTurnOnBothReplicas(await startReplicas(t, node.url));
  });

  test("a full Redis is freed of the largest subject's runs, whoever wrote them", async (t) => {
    const node = await startNode(t);
    const replicas = await startReplicas(t, node.url);
    const { getClient, servers } = replicas;
    await checkStream(await getClient(0, 1).post("small", { tokens: 3 }), "small");
    for (let index = 0; index < 8; index++) {
      assert.equal(await (await getClient(0, 2).post(`${index}`, { bulk: 10 })).ending, "success");
    }
    servers[0].child.kill("SIGKILL");
    servers[0] = await replicas.startReplica();
    const [{ runId, poster, reader }] = await replicas.startHeldTurns("live", 1);

    const [, usedBytes] = /used_memory:(\d+)/.exec(await node.query("INFO", "memory"));
    await node.query("CONFIG", "SET", "maxmemory", String(usedBytes - 1_000_000));
    await checkStream(await getClient(1, 1).rejoin("small"), "small");
    assert.equal(await (await getClient(1, 2).post("new", { bulk: 1 })).ending, "success");
    assert.equal((await getClient(1, 2).rejoin("0")).status, 410);
    assert.equal((await getClient(1, 2).post("0", {})).status, 409);
    assert.equal(await (await getClient(1, 2).rejoin("7")).ending, "success");

    // One live run that is larger than Redis loses its own oldest events.
    await node.query("CONFIG", "SET", "maxmemory", "6000000");
    assert.equal(await (await getClient(0, 2).post("large", { bulk: 70 })).ending, "success");
    assert.equal((await getClient(1, 2).rejoin("large")).status, 410);

    await waitForProgress([poster, reader]);
    replicas.releaseTurns();
    await checkStream(poster, runId);
    await checkStream(reader, runId);
    await checkStream(await getClient(1, 1).rejoin("small"), "small");
    assert.equal(await node.query("ACL", "LOG"), "");
  });

  test("an event that is larger than Redis fails its own turn only", async (t) => {
    const node = await startNode(t, ["maxmemory 3000000"]);
    const { getClient } = await startReplicas(t, node.url, ["--redis-lease", "3"]);
    await checkStream(await getClient(0, 1).post("small", { tokens: 3 }), "small");
    const large = await getClient(0, 2).post("large", { bulk: 1, width: 3_000_000 });
    assert.equal(await large.ending, "store_unavailable");
    await checkStream(await getClient(1, 1).rejoin("small"), "small");
  });

  // The file holds the keys that release 0.1.0 wrote, and the bodies that it served from them.
  test("runs stored in format 1 are served byte for byte", async (t) => {
    const path = join(import.meta.dirname, "format-1.json");
    const { commands, bodies } = JSON.parse(readFileSync(path, "utf8"));
    const node = await startNode(t);
    for (const command of commands) await node.query(...command);
    const { servers, getClient } = await startReplicas(t, node.url);
    assert.deepEqual(Object.keys(bodies), ["finished", "envelopes", "cancelled", "lost"]);
    for (const [runId, expected] of Object.entries(bodies)) {
      const url = `${servers[0].url}/threads/t/runs/${runId}`;
      const body = await (await fetch(url, { headers: bearer("token-0") })).text();
      assert.equal(removeUnstoredText(body), removeUnstoredText(expected));
      assert.equal((await getClient(1).post(runId, {})).status, 409);
    }
  });
});

/** A lost run's error is written for each reader, so its text is not part of the format. */
const removeUnstoredText = (body) => body.replace(/\n\ndata: .*"code":"(\w+)"[^]*/, "\n\n$1");
