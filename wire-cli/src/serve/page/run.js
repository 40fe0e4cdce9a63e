// Starts or rejoins one run, reads its events, and stops it.

import { parseJson } from "./json.js";
import { cancel, follow, getFrameField, runUrl } from "./rejoin.js";
import { getAuthorizationHeaders, replaceRejectedToken } from "./token.js";

/** @typedef {"Running" | "Reconnecting" | "Stopping"} RunStatus */

/** How long a request to start or stop a run may go unconfirmed before the turn fails. */
const CONFIRMATION_TIMEOUT_MS = 4000;

/** The server responded to `POST /agui` with an error status, so no run started. */
export class RequestRejectedError extends Error {}

export class Run {
  #controller = new AbortController();
  #isStopping = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #confirmationTimer;
  #url;
  #onStatus;

  /**
   * @param {{ threadId: string, runId: string }} ids
   * @param {(status: RunStatus) => void} onStatus
   * @param {string} [lastEventId] The SSE id of the last event that has been read.
   */
  constructor(ids, onStatus, lastEventId = "") {
    this.lastEventId = lastEventId;
    this.#url = runUrl("agui", ids);
    this.#onStatus = onStatus;
  }

  /**
   * Yields the run's events up to the terminal one, and throws if it cannot.
   * @param {object} [input] The run input to post; without it the run is rejoined.
   * @returns {AsyncGenerator<import("./turn.js").AguiEvent>}
   */
  async *readEvents(input) {
    const { signal } = this.#controller;
    const options = { onConnection: this.#handleConnection.bind(this) };
    this.#onStatus("Running");
    let response = input && (await this.#postInput(input));
    for (; ; response = undefined) {
      const headers = new Headers(getAuthorizationHeaders());
      if (this.lastEventId) headers.set("last-event-id", this.lastEventId);
      try {
        for await (const frame of follow(this.#url, { headers, signal }, options, response)) {
          this.lastEventId = getFrameField(frame, "id") || this.lastEventId;
          yield parseJson(getFrameField(frame, "data"));
        }
        return;
      } catch (error) {
        const isUnauthorized = error instanceof Error && "status" in error && error.status === 401;
        if (!isUnauthorized || !(await replaceRejectedToken())) throw error;
      }
    }
  }

  stop() {
    this.#isStopping = true;
    this.#onStatus("Stopping");
    this.#startTimeout("The server did not confirm the stop, so the run may still be active.");
    cancel(this.#url, { headers: getAuthorizationHeaders() }).then(
      ({ ok }) => ok && clearTimeout(this.#confirmationTimer),
      () => {},
    );
  }

  /**
   * Returns no response if the connection failed, in which case the run may still have started.
   * @param {object} input
   */
  async #postInput(input) {
    const headers = { ...getAuthorizationHeaders(), "content-type": "application/json" };
    const { signal } = this.#controller;
    const request = fetch("agui", { method: "POST", headers, body: JSON.stringify(input), signal });
    const response = await request.catch(() => this.#startTimeout("The server is unreachable."));
    if (!response || response.ok) return response ?? undefined;
    if (response.status === 401) replaceRejectedToken();
    const { error } = await response.json().catch(() => ({}));
    throw new RequestRejectedError(
      error?.message ?? `The server responded with HTTP ${response.status}.`,
    );
  }

  /** @param {boolean} isConnected */
  #handleConnection(isConnected) {
    if (!this.#isStopping) this.#onStatus(isConnected ? "Running" : "Reconnecting");
    if (!isConnected) return;
    clearTimeout(this.#confirmationTimer);
    // A stop request from before the run started, or while offline, has not reached it.
    if (this.#isStopping) this.stop();
  }

  /** @param {string} message The error with which `readEvents` fails at the timeout. */
  #startTimeout(message) {
    clearTimeout(this.#confirmationTimer);
    const abort = () => this.#controller.abort(new Error(message));
    this.#confirmationTimer = setTimeout(abort, CONFIRMATION_TIMEOUT_MS);
  }
}
