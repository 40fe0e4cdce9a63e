// Sends prompts, runs their turns one at a time, and restores the thread after a reload.

import { getElement, onSingleClick, stickToEnd, submitOnEnter } from "./dom.js";
import { logEvent } from "./event-pane.js";
import { RequestRejectedError, Run } from "./run.js";
import { loadDraft, loadThread, saveDraft, saveThread } from "./storage.js";
import { loadToken } from "./token.js";
import { Turn } from "./turn.js";

/** @typedef {import("./storage.js").TurnRecord} TurnRecord */
/** @typedef {import("./turn.js").TurnRequest} TurnRequest */

const turnList = getElement("turns", HTMLElement);
const statusLabel = getElement("status", HTMLElement);
const composer = getElement("composer", HTMLFormElement);
const promptInput = getElement("prompt", HTMLTextAreaElement);
const sendButton = getElement("send", HTMLButtonElement);
const stopButton = getElement("stop", HTMLButtonElement);
const eventPane = getElement("events", HTMLElement);
const eventsButton = getElement("toggle-events", HTMLElement);

let thread = loadThread() ?? createThread();
/** @type {Turn | undefined} */
let lastTurn;
/** @type {Run | undefined} */
let activeRun;
/** Resolves when the stream of the latest run has closed. */
let runClosed = Promise.resolve();

/** `crypto.randomUUID` is missing on plain HTTP. */
function createId() {
  return crypto.getRandomValues(new Uint8Array(12)).toHex();
}

/** @returns {import("./storage.js").Thread} */
function createThread() {
  return { threadId: createId(), turns: [] };
}

/** @param {"Ready" | import("./run.js").RunStatus} status */
function setStatus(status) {
  if (status === "Ready" && document.activeElement === stopButton) promptInput.focus();
  statusLabel.textContent = statusLabel.dataset.state = status;
  sendButton.hidden = status !== "Ready";
  stopButton.hidden = status === "Ready";
}

/** @param {TurnRequest} request */
function startTurn(request) {
  const record = { runId: createId(), ...request };
  thread.turns.push(record);
  saveThread(thread);
  const turn = addTurn(record);
  turn.element.scrollIntoView();
  promptInput.focus();
  const input = { threadId: thread.threadId, runId: record.runId, ...turn.createInput() };
  runClosed = runTurn(turn, record, input);
}

/** @param {TurnRecord} record */
function addTurn(record) {
  const send = async (/** @type {TurnRequest} */ request) => {
    // The turn's buttons appear at its terminal event, which precedes the end of its stream.
    await runClosed;
    if (record === thread.turns.at(-1)) startTurn(request);
  };
  lastTurn = new Turn(record, lastTurn, { send, save: () => saveThread(thread) });
  turnList.append(lastTurn.element);
  return lastTurn;
}

/**
 * Shows a run's events as they arrive, and stores them in `record`.
 * @param {Turn} turn
 * @param {TurnRecord} record
 * @param {object} [input] The run input to post; without it the run is rejoined.
 */
async function runTurn(turn, record, input) {
  const ids = { threadId: thread.threadId, runId: record.runId };
  const events = [...(record.events ?? [])];
  activeRun = new Run(ids, setStatus, record.events && record.lastEventId);
  try {
    for await (const event of activeRun.readEvents(input)) {
      events.push(event);
      logEvent(event);
      turn.applyEvent(event);
    }
    record.error = undefined;
  } catch (error) {
    record.isRejected = error instanceof RequestRejectedError;
    record.error = error instanceof Error ? error.message : String(error);
    turn.showError(record.error);
  }
  record.events = events;
  record.lastEventId = activeRun.lastEventId;
  activeRun = undefined;
  setStatus("Ready");
  saveThread(thread);
}

async function restoreTurns() {
  for (const record of [...thread.turns]) {
    const turn = addTurn(record);
    for (const event of record.events ?? []) {
      logEvent(event);
      turn.applyEvent(event);
    }
    // The server may still have the rest of a last turn whose connection failed.
    const isIncomplete = !record.events || (record.error && record === thread.turns.at(-1));
    if (isIncomplete && !record.isRejected) await (runClosed = runTurn(turn, record));
    else if (record.error) turn.showError(record.error);
  }
}

/** @param {boolean} isVisible */
function setEventPaneVisible(isVisible) {
  eventPane.hidden = !isVisible;
  eventsButton.ariaPressed = String(isVisible);
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  const prompt = promptInput.value;
  if (activeRun || !prompt.trim()) return;
  composer.reset();
  saveDraft("");
  startTurn({ prompt, resume: lastTurn?.createCancelledEntries() });
});
submitOnEnter(promptInput);
promptInput.addEventListener("input", () => saveDraft(promptInput.value));
onSingleClick(stopButton, () => activeRun?.stop());
onSingleClick(getElement("new-thread", HTMLElement), () => {
  activeRun?.stop();
  saveThread((thread = createThread()));
  location.reload();
});
eventsButton.addEventListener("click", () => setEventPaneVisible(Boolean(eventPane.hidden)));
addEventListener("hashchange", () => {
  loadToken();
  // The link created a history entry, which has no state yet.
  saveThread(thread);
});

stickToEnd(getElement("scroller", HTMLElement), turnList);
setEventPaneVisible(matchMedia("(min-width: 900px)").matches);
setStatus("Ready");
promptInput.value = loadDraft();
promptInput.focus();
loadToken();
await restoreTurns();
