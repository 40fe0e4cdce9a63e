// Clients that leave at every stage of a turn's start.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";

import { startWire, tokensFile, within } from "./servers.js";

const [CYCLES, CLIENTS] = [10_000, 20];
const LINE = '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"working"}}';

/** Posts a turn, and leaves once the answer holds `awaited`. */
async function abandon(server, client, run, awaited) {
  const body = JSON.stringify({ threadId: "t", runId: String(run), messages: [] });
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1");
  await once(socket, "connect");
  socket.write(
    `POST /agui HTTP/1.1\r\nhost: wire\r\nauthorization: Bearer token-${client}\r\n` +
      `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  );
  if (!awaited) return socket.destroy();
  let answer = "";
  for await (const chunk of socket) {
    assert.match((answer += chunk), /^HTTP\/1.1 200/);
    if (answer.includes(awaited)) return;
  }
  assert.fail(answer);
}

/** The processes that are children of `parent`, zombies too, or have `mark` in their command. */
function processes(parent, mark) {
  return readdirSync("/proc").filter((pid) => {
    try {
      const read = (file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
      if (Number(pid) === parent) return false;
      return read("status").includes(`\nPPid:\t${parent}\n`) || read("cmdline").includes(mark);
    } catch {
      return false; // Not a process, or it has just ended.
    }
  });
}

test("10,000 abandoned turns leave no process, file or lock", { timeout: 600_000 }, async (t) => {
  const seconds = `300.${process.pid}`;
  const harness = ["sh", "-c", `echo '${LINE}'; exec sleep ${seconds}`];
  const server = await startWire(t, ["--tokens", tokensFile(t)], harness);
  const { pid } = server.child;
  const openFiles = () => readdirSync(`/proc/${pid}/fd`).length;
  const before = openFiles();

  const client = async (_, n) => {
    for (let run = 1; run <= CYCLES / CLIENTS; run++) {
      await abandon(server, n, run, ["working", "", "200 OK"][run % 3]);
    }
    // The session's lock is free.
    await abandon(server, n, "last", "200 OK");
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));

  await within(60, () => processes(pid, seconds).length === 0);
  // The runtime opens a few files of its own with the first child.
  await within(60, () => openFiles() <= before + 2);
});
