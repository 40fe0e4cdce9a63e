// Replicas of `wire serve` that run numbered-harness.sh, and the check of their streams.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Client } from "../serve/client.js";
import { createTemporaryDirectory, startWire, tokensFile, within } from "../serve/servers.js";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {Awaited<ReturnType<Client["post"]>>} Stream */

/**
 * Starts two replicas. Their id key is fixed, so each subject's session has a fixed cluster slot.
 * @param {Test} test
 * @param {string} url
 * @param {string[]} [options]
 * @param {string[]} [harness]
 */
export async function startReplicas(test, url, options = [], harness = undefined) {
  const directory = createTemporaryDirectory(test);
  const [keyFile, holdFile] = [join(directory, "key"), join(directory, "hold")];
  writeFileSync(keyFile, `wire-id-key 1 ${"07".repeat(32)}\n`, { mode: 0o600 });
  const shared = ["--tokens", tokensFile(test), "--key-file", keyFile, ...options];
  harness ??= ["bash", join(import.meta.dirname, "numbered-harness.sh"), directory];
  const startReplica = (redisUrl = url) =>
    startWire(test, [...shared, "--redis", redisUrl], harness);
  const servers = await Promise.all([startReplica(), startReplica()]);
  /** @param {number} replicaIndex @param {number} subjectIndex */
  const getClient = (replicaIndex, subjectIndex = 0) =>
    new Client(servers[replicaIndex % 2], `token-${subjectIndex}`);

  /**
   * Starts a turn for each of `count` subjects, with a second reader on the other replica.
   * @param {string} name
   * @param {number} count
   */
  async function startHeldTurns(name, count) {
    writeFileSync(holdFile, "");
    const startTurn = async (/** @type {unknown} */ _, /** @type {number} */ index) => {
      const runId = `${name}-${index}`;
      const poster = await getClient(index, index).post(runId, { tokens: 1 });
      const reader = await getClient(index + 1, index).rejoin(runId);
      assert.deepEqual([poster.status, reader.status], [200, 200]);
      await within(60, () => reader.events.length > 5);
      return { runId, poster, reader };
    };
    return Promise.all(Array.from({ length: count }, startTurn));
  }

  return {
    servers,
    startReplica,
    getClient,
    startHeldTurns,
    releaseTurns: () => rmSync(holdFile),
    listStartedRuns: () => readFileSync(join(directory, "started"), "utf8").trim().split("\n"),
  };
}

/**
 * Asserts that a stream has the run's tokens in order, each once, and that it is complete unless
 * it ends in one of `allowedErrors`. Returns `success` or the error's code.
 * @param {Stream} stream
 * @param {string} runId
 * @param {string[]} [allowedErrors]
 */
export async function checkStream(stream, runId, allowedErrors = []) {
  assert.equal(stream.status, 200, runId);
  const outcome = await stream.ending;
  assert(["success", ...allowedErrors].includes(outcome), `${runId} ended with ${outcome}`);

  const events = stream.events.map((event) => event.delta ?? event.type);
  const tokenCount = events.filter((text) => /:\d+$/.test(text)).length;
  const tokens = Array.from({ length: tokenCount }, (_, index) => `${runId}:${index + 1}`);
  const expected = ["RUN_STARTED", "TEXT_MESSAGE_START", ...tokens];
  expected.push(`${runId}:end`, "TEXT_MESSAGE_END", "RUN_FINISHED");
  if (outcome !== "success") expected.splice(events.length - 1, Infinity, "RUN_ERROR");
  assert.deepEqual(events, expected);
  return outcome;
}

/**
 * Waits until every stream has received further events, or has ended in an error.
 * @param {Stream[]} streams
 */
export async function waitForProgress(streams) {
  const targets = streams.map((stream) => stream.events.length + 10);
  const hasProgressed = (/** @type {Stream} */ { events }, /** @type {number} */ index) =>
    events.length >= targets[index] || events.at(-1).type === "RUN_ERROR";
  await within(90, () => streams.every(hasProgressed));
}
