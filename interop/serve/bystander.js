// A worker thread that streams a turn as a second subject, and measures the gaps between tokens.

import { readdirSync, readFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";

/** @typedef {{ gapMs: number, stallMs: number }} Gaps */

const { url, serverPid } = /** @type {{ url: string, serverPid: number }} */ (workerData);
const port = /** @type {import("node:worker_threads").MessagePort} */ (parentPort);

/** The threads that a token passes through: this one, the server's, and later the harness. */
const threads = [
  "/proc/thread-self",
  ...readdirSync(`/proc/${serverPid}/task`).map((id) => `/proc/${serverPid}/task/${id}`),
];

/** @type {Map<string, number>} */
const runQueueMsByThread = new Map();

/** How long those threads have waited for a CPU, which depends on the machine's other load. */
function getRunQueueMs() {
  for (const path of threads) {
    try {
      runQueueMsByThread.set(path, Number(readFileSync(`${path}/schedstat`, "utf8").split(" ")[1]) / 1e6);
    } catch {
      // The thread has exited, so its last value stands.
    }
  }
  return runQueueMsByThread.values().reduce((sum, milliseconds) => sum + milliseconds, 0);
}

const response = await fetch(`${url}/agui`, {
  method: "POST",
  headers: { authorization: "Bearer bystander", "content-type": "application/json" },
  body: JSON.stringify({ threadId: "t", runId: "r", messages: [] }),
});

// A message asks for the longest gaps so far. The reply follows the next token, so it also shows
// that the stream is alive.
let isReportRequested = true;
port.on("message", () => (isReportRequested = true));

/** @type {Gaps} */
let longest = { gapMs: 0, stallMs: 0 };
let previous;
for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
  const harnessPid = /"delta":"(\d+)"/.exec(text)?.[1];
  if (!harnessPid) continue;
  if (!previous) threads.push(`/proc/${harnessPid}`);
  const current = { timeMs: performance.now(), runQueueMs: getRunQueueMs() };
  if (previous) {
    const gapMs = current.timeMs - previous.timeMs;
    const stallMs = gapMs - (current.runQueueMs - previous.runQueueMs);
    longest = { gapMs: Math.max(longest.gapMs, gapMs), stallMs: Math.max(longest.stallMs, stallMs) };
  }
  previous = current;
  if (isReportRequested) {
    port.postMessage(longest);
    [isReportRequested, longest] = [false, { gapMs: 0, stallMs: 0 }];
  }
}
throw new Error("the bystander's stream ended");
