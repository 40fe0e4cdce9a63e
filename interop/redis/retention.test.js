// One subject fills the store, under a memory cap, while another subject streams.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { bearer } from "../serve/client.js";
import { runProgram, startNode } from "./deployments.js";
import { checkStream, startReplicas, waitForProgress } from "./turns.js";

const MIB = 1 << 20;
const [TOKEN_BYTES, TOKENS_PER_RUN] = [100_000, 85];
/** The default total of 256 MiB, and as much again for the process and its connections. */
const MEMORY_CAP = 512 * MIB;

/** Starts a run on a thread of its own, and returns once all of its 8.5 MB have been read. */
async function startLargeRun(server, threadId, signal) {
  const forwardedProps = { bulk: TOKENS_PER_RUN, idle: true };
  const response = await fetch(`${server.url}/agui`, {
    method: "POST",
    headers: { ...bearer("token-9"), "content-type": "application/json" },
    body: JSON.stringify({ threadId, runId: "large", messages: [], forwardedProps }),
    signal,
  });
  assert.equal(response.status, 200);
  const reader = response.body.getReader();
  for (let byteCount = 0; byteCount < TOKEN_BYTES * TOKENS_PER_RUN; ) {
    byteCount += (await reader.read()).value.length;
  }
  // The caller keeps it, since a reader that is garbage-collected closes its connection.
  return reader;
}

for (const store of ["memory", "Redis"]) {
  test(`${store}: 34 and then 340 live runs of 8.5 MB`, { timeout: 900_000 }, async (t) => {
    const node = store === "Redis" ? await startNode(t, [`maxmemory ${MEMORY_CAP}`]) : undefined;
    const options = ["--max-turns-per-subject", "400", "--retain", "3600"];
    const replicas = await startReplicas(t, node?.url ?? "", options);
    const [server] = replicas.servers;
    // The memory store shares nothing, so every request goes to one replica.
    replicas.servers[1] = server;
    await runProgram("prlimit", ["--pid", String(server.child.pid), `--data=${MEMORY_CAP}`]);
    const finisher = replicas.getClient(0, 1);
    await checkStream(await finisher.post("finished", { tokens: 3 }), "finished");
    const [{ runId, poster, reader }] = await replicas.startHeldTurns("streaming", 1);

    const [controller, largeRuns] = [new AbortController(), []];
    t.after(() => controller.abort());
    for (const runCount of [34, 340]) {
      while (largeRuns.length < runCount) {
        const threadIds = [0, 1].map((offset) => `thread-${largeRuns.length + offset}`);
        const started = threadIds.map((id) => startLargeRun(server, id, controller.signal));
        largeRuns.push(...(await Promise.all(started)));
      }
      const url = `${server.url}/threads/thread-0/runs/large`;
      assert.equal((await fetch(url, { headers: bearer("token-9") })).status, 410);
      await checkStream(await finisher.rejoin("finished"), "finished");
      assert.equal((await finisher.post("finished", {})).status, 409);
      await waitForProgress([poster, reader]);

      const status = readFileSync(`/proc/${server.child.pid}/status`, "utf8");
      const redisPeak = /used_memory_peak_human:(.*)/.exec((await node?.query("INFO")) ?? "");
      const peak = Math.round(/VmHWM:\s*(\d+)/.exec(status)[1] / 1024);
      t.diagnostic(`${runCount} runs: peak ${peak} MiB; Redis ${redisPeak?.[1] ?? "unused"}`);
    }

    replicas.releaseTurns();
    await checkStream(poster, runId);
    await checkStream(reader, runId);
    await checkStream(await replicas.getClient(0).rejoin(runId), runId);
    assert.doesNotMatch(server.log(), /Redis is full/);
  });
}

test("a subject at its share of run ids gets 429, and others are served", async (t) => {
  const { getClient } = await startReplicas(t, "", ["--retain-runs", "6"]);
  for (const runId of ["a", "b", "c"]) {
    await checkStream(await getClient(0).post(runId, { tokens: 1 }), runId);
  }
  assert.equal((await getClient(0).post("d", {})).status, 429);
  assert.equal((await getClient(0).post("a", {})).status, 409);
  await checkStream(await getClient(0, 1).post("a", { tokens: 1 }), "a");
});
