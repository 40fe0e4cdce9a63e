// rejoin.js under the official client, against one server with the memory store.

import assert from "node:assert/strict";
import { describe, mock, test } from "node:test";

import { rejoiningFetch } from "../../wire-cli/src/serve/page/rejoin.js";
import { bearer, Client, endingOf, runOfficial } from "./client.js";
import { startProxy, startWire, tokensFile, within } from "./servers.js";

const SCRIPT = { tokens: 40, pause: 5 };

// The client prints each failure before it throws it.
mock.method(console, "error", () => {});

/** Breaks the first connections as `breaks` says, and leaves the later ones alone. */
async function setUp(t, breaks, { options = ["--linger", "60"], ...rejoining } = {}) {
  const server = await startWire(t, ["--tokens", tokensFile(t), ...options]);
  const proxy = await startProxy(t, () => ({ url: server.url, ...breaks.shift() }));
  const fetch = rejoiningFetch(rejoining);
  const run = (script, token = "token-0") =>
    runOfficial({ url: `${proxy.url}/agui`, headers: bearer(token), fetch }, script);
  return { server, proxy, run };
}

describe("rejoiningFetch", { concurrency: 3, timeout: 300_000 }, () => {
  for (const [name, breaks, options] of [
    ["closes in mid-event", [{ bytes: 900 }, { bytes: 1000 }]],
    ["closes before the headers", [{ bytes: 5 }, { bytes: 5 }]],
    ["goes silent", [{ bytes: 900, hang: true }], { silence: 2000 }],
  ]) {
    test(`gives the whole run when the connection ${name}`, async (t) => {
      const { server, run } = await setUp(t, breaks, options);
      const uncut = runOfficial({ url: `${server.url}/agui`, headers: bearer("token-1") }, SCRIPT);
      assert.deepEqual(await run(SCRIPT).done, await uncut.done);
      assert.equal(endingOf(uncut.events), "success");
      assert.deepEqual(breaks, []);
    });
  }

  test("with no linger time, finds the run cancelled", async (t) => {
    const breaks = [{ bytes: 900 }, { bytes: 5 }, { bytes: 5 }];
    const { run } = await setUp(t, breaks, { options: [] });
    assert.equal(endingOf(await run({}).done), "cancelled");
  });

  test("stops the run when the agent is aborted", async (t) => {
    const { server, run } = await setUp(t, []);
    const { agent, events, done } = run({});
    await within(20, () => events.length > 3);
    agent.abortRun();
    await done;
    const reader = await new Client(server, "token-0").rejoin("r");
    assert.equal(await reader.ending, "cancelled");
  });

  test("passes a refusal on", async (t) => {
    const { run } = await setUp(t, []);
    await assert.rejects(run(SCRIPT, "wrong").done, /401/);
  });

  test("fails, and does not end quietly, when the server stays away", async (t) => {
    const { server, run } = await setUp(t, [], { patience: 500 });
    const { events, done } = run({});
    await within(20, () => events.length > 3);
    server.child.kill("SIGKILL");
    await assert.rejects(done, /Could not rejoin the run/);
  });

  test("fails at once when the run is not known", async (t) => {
    const other = await startWire(t, ["--tokens", tokensFile(t)]);
    const { run } = await setUp(t, [{ bytes: 900 }, { url: other.url }]);
    await assert.rejects(run({}).done, /HTTP 404. No such run/);
  });
});
