// Two real `wire serve` processes on one Redis.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { rejoiningFetch } from "../../wire-cli/src/serve/page/rejoin.js";
import { bearer, Client, endingOf, runOfficial } from "./client.js";
import {
  createTemporaryDirectory,
  seeded,
  startProxy,
  startRedis,
  startWire,
  tokensFile,
  within,
} from "./servers.js";

const SEED = 20260101;
const SHORT = { tokens: 3 };

async function setUp(t, { linger = "60", redisOptions, harness } = {}) {
  const redis = await startRedis(t, redisOptions);
  const shared = ["--tokens", tokensFile(t), "--key-file", join(createTemporaryDirectory(t), "key")];
  const options = [...shared, "--redis", redis.url, "--linger", linger];
  const replica = () => startWire(t, options, harness);
  const servers = await Promise.all([replica(), replica()]);
  const [a, b] = servers.map((server) => new Client(server, "token-0"));
  return { redis, servers, a, b };
}

/** Starts an endless run on `a`, with a second reader on `b`. */
async function midRun(a, b) {
  const poster = await a.post("r", { pid: true, pause: 20 });
  const reader = await b.rejoin("r");
  await within(20, () => reader.events.length > 10);
  const stat = `/proc/${parseInt(reader.events[2].delta)}/stat`;
  const harnessIsGone = () => {
    try {
      return readFileSync(stat, "utf8").includes(") Z ");
    } catch {
      return true;
    }
  };
  assert(!harnessIsGone());
  return { poster, reader, harnessIsGone };
}

/** Posts until a turn is let in, and runs it. */
async function recovers(client, seconds, runId) {
  let turn;
  await within(seconds, async () => (turn = await client.post(runId, SHORT)).status === 200);
  assert.equal(await turn.ending, "success");
}

test("1,000 cuts at random bytes lose and repeat nothing", { timeout: 300_000 }, async (t) => {
  const { servers } = await setUp(t);
  const [runs, cutsPerRun, script] = [10, 100, { tokens: 3000, pause: 1 }];
  // Subjects differ, so every run has the same ids.
  const uncut = runOfficial({ url: `${servers[0].url}/agui`, headers: bearer("token-31") }, script);
  const cut = Array.from({ length: runs }, async (_, n) => {
    const random = seeded(SEED + n);
    const proxy = await startProxy(t, () => ({
      url: servers[random(2)].url,
      bytes: proxy.cuts < cutsPerRun ? 1 + random(4000) : Infinity,
    }));
    const config = { url: `${proxy.url}/agui`, headers: bearer(`token-${n}`) };
    const events = await runOfficial({ ...config, fetch: rejoiningFetch() }, script).done;
    assert.deepEqual(events, await uncut.done);
    assert.equal(proxy.cuts, cutsPerRun);
  });
  await Promise.all(cut);
  assert.equal(endingOf(uncut.events), "success");
  assert.equal(uncut.events.length, script.tokens + 4);
});

describe("replicas", { concurrency: 4, timeout: 300_000 }, () => {
  test("a killed owner: readers get an error, and the session is free in 10 s", async (t) => {
    const { servers, a, b } = await setUp(t);
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    servers[0].child.kill("SIGKILL");
    const killed = Date.now();
    assert.equal(await poster.ending, "cut");
    assert.equal(await reader.ending, "run_lost");
    assert(harnessIsGone());
    const next = await b.post("next", SHORT);
    assert.equal(next.status, 200);
    t.diagnostic(`free after ${Date.now() - killed} ms`);
    assert(Date.now() - killed < 10_000);
    assert.equal(await next.ending, "success");
    assert.equal((await b.post("r", SHORT)).status, 409);
  });

  test("an owner paused past its lease writes no more", async (t) => {
    const { servers, a, b } = await setUp(t);
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    servers[0].child.kill("SIGSTOP");
    assert.equal(await reader.ending, "run_lost");
    const successor = await b.post("next", {});
    await within(20, () => successor.events.length > 3);

    servers[0].child.kill("SIGCONT");
    assert.match(await poster.ending, /^(run_lost|store_unavailable)$/);
    await within(10, harnessIsGone);
    const seen = poster.events.slice(0, -1);
    assert.deepEqual(seen, reader.events.slice(0, seen.length));
    const late = await b.rejoin("r");
    await late.ending;
    assert.deepEqual(late.events, reader.events);

    // The old owner has not freed its successor's session.
    await within(10, async () => (await a.post("third", SHORT)).status === 409);
    await b.cancel("next");
    assert.equal(await successor.ending, "cancelled");
    await recovers(a, 10, "third");
  });

  test("Redis is down for longer than the lease: errors, then 503, then recovery", async (t) => {
    const { redis, a, b } = await setUp(t, { redisOptions: ["--appendonly", "yes"] });
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    redis.child.kill("SIGKILL");
    await once(redis.child, "close");
    assert.equal(await poster.ending, "store_unavailable");
    assert.equal(await reader.ending, "store_unavailable");
    await within(10, harnessIsGone);
    for (const rejected of [a.post("next", SHORT), b.rejoin("r"), b.cancel("r")]) {
      assert.equal((await rejected).status, 503);
    }

    await redis.restart();
    await recovers(a, 15, "on-a");
    await recovers(b, 5, "on-b");
    assert.equal(await (await b.rejoin("r")).ending, "run_lost");
  });

  test("Redis stops answering: nobody hangs", async (t) => {
    const { redis, a, b } = await setUp(t);
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    redis.child.kill("SIGSTOP");
    assert.match(await poster.ending, /^(run_lost|store_unavailable)$/);
    assert.equal(await reader.ending, "store_unavailable");
    await within(10, harnessIsGone);
    assert.equal((await b.post("next", SHORT)).status, 503);
    redis.child.kill("SIGCONT");
    await recovers(b, 20, "after");
  });

  test("a turn waits for the last one's clean-up on the other replica", async (t) => {
    const ids = join(createTemporaryDirectory(t), "ids");
    const line = '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"%s"}}\\n';
    const script = `trap '' TERM; kill -0 $(cat "$0") && last=alive; echo $$ >"$0"
      printf '${line}' "\${last:-gone}"; sleep 60`;
    const { a, b } = await setUp(t, { harness: ["sh", "-c", script, ids] });
    for (const [runId, client] of Object.entries({ first: a, second: b })) {
      const turn = await client.post(runId, {});
      await within(20, () => turn.events.length > 2);
      assert.equal(turn.events[2].delta, "gone");
      await client.cancel(runId);
    }
  });

  test("a full Redis refuses a new turn, which can be posted again", async (t) => {
    const { redis, a } = await setUp(t);
    redis.command("CONFIG", "SET", "maxmemory", "1");
    assert.equal((await a.post("r", SHORT)).status, 503);
    redis.command("CONFIG", "SET", "maxmemory", "0");
    await recovers(a, 10, "r");
  });

  test("the other replica refuses a second turn, and cancels the first", async (t) => {
    const { redis, servers, a, b } = await setUp(t);
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    assert.equal((await b.post("second", SHORT)).status, 409);
    assert.equal((await new Client(servers[1], "token-1").cancel("r")).status, 404);
    assert.equal((await b.cancel("r")).status, 202);
    assert.deepEqual([await poster.ending, await reader.ending], ["cancelled", "cancelled"]);
    assert.deepEqual(poster.events, reader.events);
    await within(10, harnessIsGone);

    assert.match(redis.command("INFO", "keyspace"), /keys=(\d+),expires=\1,/);
  });

  test("a turn that nobody reads is replaced from the other replica", async (t) => {
    const { a, b } = await setUp(t);
    const { poster, reader } = await midRun(a, b);
    poster.leave();
    reader.leave();
    await recovers(b, 10, "second");
    assert.equal(await (await b.rejoin("r")).ending, "cancelled");
  });

  test("a reader on the other replica keeps a turn alive until it leaves", async (t) => {
    const { a, b } = await setUp(t, { linger: "0" });
    const { poster, reader, harnessIsGone } = await midRun(a, b);
    poster.leave();
    const seen = reader.events.length;
    await within(20, () => reader.events.length > seen + 50);
    reader.leave();
    // Sooner than its presence would expire.
    await within(5, harnessIsGone);
  });

  test("a shutdown is stored, so a reader elsewhere gets the same ending", async (t) => {
    const { servers, a, b } = await setUp(t);
    const { poster, reader } = await midRun(a, b);
    servers[0].child.kill("SIGTERM");
    assert.deepEqual(await once(servers[0].child, "exit"), [0, null]);
    assert.equal(await reader.ending, await poster.ending);
    assert.equal(reader.events.at(-1).type, "RUN_ERROR");
    assert.equal((await b.post("next", SHORT)).status, 200);
  });

  test("a client whose replica shuts down goes on at the owner", async (t) => {
    const { servers } = await setUp(t);
    const plans = [{ url: servers[0].url, bytes: 900 }, { url: servers[1].url }];
    const proxy = await startProxy(t, () => plans.shift() ?? servers[0]);
    const config = { url: `${proxy.url}/agui`, headers: bearer("token-0") };
    const { events, done } = runOfficial({ ...config, fetch: rejoiningFetch() }, { tokens: 200 });
    await within(20, () => events.length > 20);
    servers[1].child.kill("SIGTERM");
    assert.equal(endingOf(await done), "success");
    assert.equal(events.length, 204);
  });

  test("a replica with a key of its own refuses to start", async (t) => {
    const { redis } = await setUp(t);
    await assert.rejects(startWire(t, ["--redis", redis.url]), /status 2: .*--key-file.*same key/);
  });
});
