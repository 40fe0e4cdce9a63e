// Keeps the thread and the draft across a reload, for as long as the tab exists.

import { getElement } from "./dom.js";
import { parseJson } from "./json.js";

/**
 * @typedef {object} TurnRecord
 * @property {string} runId
 * @property {string} [prompt]
 * @property {import("./interrupt-form.js").ResumeEntry[]} [resume]
 * @property {boolean} [isRetry] The turn repeats the run input of the previous turn.
 * @property {import("./turn.js").AguiEvent[]} [events] If absent, they are read from the server.
 * @property {string} [error] Why `events` has no terminal event.
 * @property {string} [lastEventId] The SSE id of the last of `events`.
 * @property {boolean} [isRejected] The server rejected the request, so no run started.
 * @property {import("./interrupt-form.js").ResumeEntry[]} [decisions] For this turn's interrupts.
 */
/** @typedef {{ threadId: string, turns: TurnRecord[] }} Thread */

const THREAD_KEY = "wire.thread.v2";
const DRAFT_KEY = "wire.draft";
/** Session storage holds about 5 million characters; the remainder is for the draft. */
const MAX_THREAD_LENGTH = 2_000_000;

/** @returns {Thread | null} */
export function loadThread() {
  const thread = parseJson(sessionStorage.getItem(THREAD_KEY) ?? "null");
  const eventsByRunId = parseJson(history.state ?? "{}");
  for (const turn of thread?.turns ?? []) turn.events ??= eventsByRunId[turn.runId];
  return thread;
}

/**
 * The events of a large thread go to the state of the tab's history entry. Its limit is far above
 * the session storage quota and, unlike IndexedDB, it is deleted with the tab.
 * @param {Thread} thread
 */
export function saveThread(thread) {
  const text = JSON.stringify(thread);
  const isSaved = text.length <= MAX_THREAD_LENGTH && tryWrite(() => writeThread(text, null));
  getElement("storage-error", HTMLElement).hidden =
    isSaved || tryWrite(() => writeSplitThread(thread));
}

export function loadDraft() {
  return sessionStorage.getItem(DRAFT_KEY) ?? "";
}

/** @param {string} draft */
export function saveDraft(draft) {
  sessionStorage.removeItem(DRAFT_KEY);
  tryWrite(() => sessionStorage.setItem(DRAFT_KEY, draft));
}

/** @param {Thread} thread */
function writeSplitThread({ threadId, turns }) {
  const eventsByRunId = Object.fromEntries(turns.map(({ runId, events }) => [runId, events]));
  const thread = { threadId, turns: turns.map((turn) => ({ ...turn, events: undefined })) };
  writeThread(JSON.stringify(thread), JSON.stringify(eventsByRunId));
}

/** @param {string} sessionText @param {string | null} historyText */
function writeThread(sessionText, historyText) {
  sessionStorage.setItem(THREAD_KEY, sessionText);
  history.replaceState(historyText, "");
}

/** Returns false if `write` throws, as it does over a quota. @param {() => void} write */
function tryWrite(write) {
  try {
    write();
    return true;
  } catch {
    return false;
  }
}
