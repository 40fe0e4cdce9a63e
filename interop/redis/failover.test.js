// Redis fails in mid-run. Every stream must be complete or end in an error, and none may be wrong.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "../serve/client.js";
import { createTemporaryDirectory, seeded, within } from "../serve/servers.js";
import {
  startCluster,
  startFaultProxy,
  startNode,
  startSentinels,
  waitForReply,
} from "./deployments.js";
import { checkStream, startReplicas, waitForProgress } from "./turns.js";

const SEED = Number(process.env.SEED ?? 20270108);
/** Longer than any failover on a busy machine, so that every turn must survive it. */
const LONG_LEASE = ["--redis-lease", "60"];

const listStreams = (turns) => turns.flatMap(({ poster, reader }) => [poster, reader]);

/** Runs turns across a failover, which may lose the newest writes that a second reader needs. */
async function checkFailover(t, replicas, name, primaries, injectFault) {
  const turns = await replicas.startHeldTurns(name, 12);
  // A turn survives only if its lease has been replicated.
  for (const primary of primaries) {
    const [, offset] = /master_repl_offset:(\d+)/.exec(await primary.query("INFO", "replication"));
    await within(60, async () => {
      const acknowledged = /slave0:.*offset=(\d+)/.exec(await primary.query("INFO", "replication"));
      return Number(acknowledged?.[1]) >= Number(offset);
    });
  }
  const startedAt = Date.now();
  await injectFault();
  await waitForProgress(listStreams(turns));
  const elapsed = Date.now() - startedAt;
  replicas.releaseTurns();
  let errorCount = 0;
  for (const { runId, poster, reader } of turns) {
    await checkStream(poster, runId);
    if ((await checkStream(reader, runId, ["events_gone"])) !== "success") errorCount++;
  }
  t.diagnostic(`${name}: streaming again after ${elapsed} ms; ${errorCount} of 24 streams failed`);
}

async function countSubscriptions(nodes) {
  const replies = await Promise.all(nodes.map((node) => node.query("PUBSUB", "CHANNELS")));
  return replies.join().match(/wire:wake:/g)?.length ?? 0;
}

describe("failover", { concurrency: 2, timeout: 600_000 }, () => {
  test("a six-node cluster loses its seed node, and then another primary hangs", async (t) => {
    const { nodes, primaries } = await startCluster(t);
    const [seed, hanging, survivor] = primaries;
    const replicas = await startReplicas(t, seed.url, LONG_LEASE);
    await checkFailover(t, replicas, "killed", primaries, async () => {
      assert.match(await seed.query("KEYS", "wire:*:lease"), /lease/);
      await seed.kill();
    });
    await within(30, async () => (await countSubscriptions(nodes.slice(1))) === 2);
    await checkFailover(t, replicas, "hung", [hanging], async () => {
      assert.match(await hanging.query("KEYS", "wire:*:lease"), /lease/);
      hanging.child.kill("SIGSTOP");
    });

    const server = await replicas.startReplica(`${seed.url}?node=${survivor.address}`);
    await checkStream(await new Client(server, "token-0").post("late", { tokens: 2 }), "late");
    assert.equal(await survivor.query("ACL", "LOG"), "");
  });

  test("Sentinel fails over after the Sentinel in the URL has died", async (t) => {
    const { primary, replica, sentinels } = await startSentinels(t);
    const url = `${sentinels[0].url}/3?sentinel=main&sentinel_password=SECRET`;
    const replicas = await startReplicas(t, url, LONG_LEASE);
    await checkFailover(t, replicas, "sentinel", [primary], async () => {
      await sentinels[0].kill();
      await primary.kill();
    });
    await within(30, async () => (await countSubscriptions([replica])) === 2);
    await checkStream(await replicas.getClient(0).post("next", { tokens: 2 }), "next");
    assert.match(await replica.query("INFO", "keyspace"), /db3:/);

    const otherUrl = `${sentinels[1].url}?sentinel=other&sentinel_password=SECRET`;
    await assert.rejects(replicas.startReplica(otherUrl), /has no service "other"/);
  });

  test("a failover that loses acknowledged writes alters no stream", async (t) => {
    const primary = await startNode(t);
    const secondary = await startNode(t, [`replicaof 127.0.0.1 ${primary.port}`]);
    const proxy = await startFaultProxy(t, primary);
    const replicas = await startReplicas(t, proxy.url, LONG_LEASE);
    const [{ runId, poster, reader }] = await replicas.startHeldTurns("replicated", 1);
    await waitForReply(secondary, ["KEYS", "wire:*:log:*"], /replicated/);
    await secondary.query("REPLICAOF", "NO", "ONE");
    const unreplicated = await replicas.getClient(0, 1).post("unreplicated", { tokens: 1 });
    await waitForProgress([poster, reader, unreplicated]);

    // As behind a DNS name: the address leads to another server, and the old one stays up.
    proxy.targetPort = secondary.port;
    await primary.query("CLIENT", "KILL", "TYPE", "normal");
    await within(30, async () => (await countSubscriptions([secondary])) === 2);
    assert.equal(await checkStream(unreplicated, "unreplicated", ["run_lost"]), "run_lost");
    await waitForProgress([poster, reader]);
    replicas.releaseTurns();
    await checkStream(poster, runId);
    await checkStream(reader, runId, ["events_gone"]);
    const late = await replicas.getClient(1).rejoin(runId);
    if (late.status !== 410) {
      assert.equal(await checkStream(late, runId, ["events_gone"]), "events_gone");
    }
    assert.equal((await replicas.getClient(1, 1).post("unreplicated", { tokens: 1 })).status, 409);
  });

  test("after Redis restarts empty, a turn waits for the previous turn's clean-up", async (t) => {
    const [node, pidFile] = [await startNode(t), join(createTemporaryDirectory(t), "pid")];
    const line = '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"%s"}}\\n';
    const script = `trap '' TERM; kill -0 $(cat "$0") && previous=alive; echo $$ >"$0"
      printf '${line}' "\${previous:-exited}"; sleep 600`;
    const { getClient } = await startReplicas(t, node.url, [], ["sh", "-c", script, pidFile]);
    const first = await getClient(0).post("first", {});
    await within(30, () => first.events.length > 2);
    const firstPid = readFileSync(pidFile, "utf8");

    await node.kill();
    await node.restart();
    let second;
    await within(60, async () => (second = await getClient(1).post("second", {})).status === 200);
    await within(30, () => second.events.length > 2);
    assert.equal(second.events[2].delta, "exited", `process ${firstPid} is still running`);
    assert.equal(await first.ending, "run_lost");
    await getClient(1).cancel("second");
    await second.ending;
    assert.equal((await getClient(1).post("first", {})).status, 409);
  });
});

describe("outages shorter than the lease", { concurrency: 3, timeout: 600_000 }, () => {
  const faults = {
    "the command connections are killed": ({ node }) =>
      node.query("CLIENT", "KILL", "TYPE", "normal"),
    "the subscriptions are killed": ({ node }) => node.query("CLIENT", "KILL", "TYPE", "pubsub"),
    "every connection is closed for 5 s": async ({ proxy }) => {
      proxy.filter = () => 0;
      await sleep(5000);
      proxy.filter = () => undefined;
    },
    "the connections stay open and never reply again": async ({ proxy }) => {
      proxy.isDiscarding = true;
      await sleep(500);
      proxy.isDiscarding = false;
    },
    "Redis is paused for 5 s": async ({ node }) => {
      node.child.kill("SIGSTOP");
      await sleep(5000);
      node.child.kill("SIGCONT");
    },
    "Redis restarts with its data": async ({ node }) => {
      await node.query("CONFIG", "SET", "appendfsync", "always");
      await node.kill();
      await node.restart();
    },
  };
  for (const [name, injectFault] of Object.entries(faults)) {
    test(`${name}: every stream is complete`, async (t) => {
      const node = await startNode(t, ["appendonly yes"]);
      const proxy = await startFaultProxy(t, node);
      const replicas = await startReplicas(t, proxy.url);
      const turns = await replicas.startHeldTurns("run", 2);
      await injectFault({ node, proxy });
      await waitForProgress(listStreams(turns));
      replicas.releaseTurns();
      for (const { runId, poster, reader } of turns) {
        await checkStream(poster, runId);
        await checkStream(reader, runId);
      }
    });
  }

  test("a start whose reply is lost runs once", async (t) => {
    const proxy = await startFaultProxy(t, await startNode(t));
    const { getClient, listStartedRuns } = await startReplicas(t, proxy.url);
    let replyCount = 0;
    const isStartReply = (chunk) => chunk.includes("\r\nbegun\r\n");
    proxy.filter = (chunk) => (isStartReply(chunk) && replyCount++ === 0 ? 0 : undefined);
    await checkStream(await getClient(0).post("once", { tokens: 2 }), "once");
    assert.equal(replyCount, 2);

    // No reply ever comes, so the request is rejected, and its id must not stay reserved.
    proxy.filter = (chunk) => (isStartReply(chunk) ? 0 : undefined);
    assert.equal((await getClient(0, 1).post("rejected", { tokens: 2 })).status, 503);
    proxy.filter = () => undefined;
    await within(30, async () => (await getClient(1, 1).cancel("rejected")).status === 404);
    await checkStream(await getClient(1, 1).post("rejected", { tokens: 2 }), "rejected");
    assert.deepEqual(listStartedRuns(), ["once", "rejected"]);
  });
});

test("200 turns while connections are killed at random", { timeout: 600_000 }, async (t) => {
  const proxy = await startFaultProxy(t, await startNode(t));
  const { getClient, listStartedRuns } = await startReplicas(t, proxy.url, LONG_LEASE);
  const [random, counts] = [seeded(SEED), { request: 0, reply: 0, rejected: 0 }];
  // A kill may fall before, inside or after a request or its reply. Its probability follows the
  // bytes, since the number of chunks depends on the machine's load.
  proxy.filter = (chunk, direction) => {
    if (random(8000) >= Math.min(chunk.length, 1600)) return undefined;
    counts[direction]++;
    return [0, random(chunk.length), chunk.length][random(3)];
  };
  const retryOn503 = async (sendRequest) => {
    let response = await sendRequest();
    if (response.status !== 503) return response;
    counts.rejected++;
    await within(60, async () => (response = await sendRequest()).status === 200);
    return response;
  };

  const runTurns = async (_, subject) => {
    for (let index = 0; index < 10; index++) {
      const [runId, script] = [`${subject}-${index}`, { tokens: 20 }];
      const poster = await retryOn503(() => getClient(index, subject).post(runId, script));
      const reader = await retryOn503(() => getClient(index + 1, subject).rejoin(runId));
      await checkStream(poster, runId);
      await checkStream(reader, runId);
      assert.equal(reader.events.length, script.tokens + 5);
    }
  };
  await Promise.all(Array.from({ length: 20 }, runTurns));
  const startedRuns = listStartedRuns();
  assert.deepEqual([startedRuns.length, new Set(startedRuns).size], [200, 200]);
  t.diagnostic(`seed ${SEED}: 400 complete streams; kills and 503s: ${JSON.stringify(counts)}`);
  assert(counts.request > 5 && counts.reply > 5);
});
