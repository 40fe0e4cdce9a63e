// The official client and a plain one, both for thread `t`.

import { HttpAgent } from "@ag-ui/client";

/** @param {string} token */
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/**
 * Runs the scripted harness through the official client, which verifies the stream.
 * @param {Omit<import("@ag-ui/client").HttpAgentConfig, "threadId">} config
 * @param {object} script
 */
export function runOfficial(config, script, runId = "r") {
  const agent = new HttpAgent({ ...config, threadId: "t" });
  /** @type {any[]} */
  const events = [];
  const subscriber = { onEvent: (/** @type {any} */ { event }) => void events.push(event) };
  const done = agent.runAgent({ runId, forwardedProps: script }, subscriber).then(() => events);
  return { agent, events, done };
}

/** A client of one server that never rejoins by itself. */
export class Client {
  /** @param {{ url: string }} server @param {string} token */
  constructor({ url }, token) {
    this.url = url;
    this.headers = { ...bearer(token), "content-type": "application/json" };
  }

  /** @param {string} runId @param {object} script */
  post(runId, script) {
    const input = { threadId: "t", runId, messages: [], forwardedProps: script };
    return this.#request("POST", "/agui", JSON.stringify(input));
  }

  /** @param {string} runId */
  rejoin(runId) {
    return this.#request("GET", `/threads/t/runs/${runId}`);
  }

  /** @param {string} runId */
  cancel(runId) {
    return this.#request("POST", `/threads/t/runs/${runId}/cancel`);
  }

  /**
   * `events` grows as they come. `ending` is the outcome, the error's code, or `cut`.
   * @param {string} method @param {string} path @param {string} [body]
   */
  async #request(method, path, body) {
    const controller = new AbortController();
    const init = { method, headers: this.headers, body, signal: controller.signal };
    const response = await fetch(this.url + path, init);
    /** @type {any[]} */
    const events = [];
    const read = async () => {
      let rest = "";
      for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const lines = (rest + text).split("\n");
        rest = lines.pop() ?? "";
        events.push(
          ...lines.filter((l) => l.startsWith("data:")).map((l) => JSON.parse(l.slice(5))),
        );
      }
    };
    const ending = read().then(
      () => endingOf(events),
      () => "cut",
    );
    return { status: response.status, events, ending, leave: () => controller.abort() };
  }
}

/** @param {any[]} events */
export function endingOf(events) {
  const last = events.at(-1);
  if (last?.type === "RUN_FINISHED") return last.outcome?.type ?? "success";
  return last?.type === "RUN_ERROR" ? last.code : "cut";
}
