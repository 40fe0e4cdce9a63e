// Rejoins a run when its connection breaks. It has no dependency: copy it into your application.
//
//   const agent = new HttpAgent({ url: "/agui", headers, fetch: rejoiningFetch() });

/**
 * @typedef {object} Options
 * @property {number} [patience] Milliseconds to keep trying after a break.
 * @property {number} [silence] Milliseconds without a byte that count as a break.
 * @property {(connected: boolean) => void} [onConnection] Called at each break and each rejoin.
 */

/**
 * Makes a `fetch` for `POST /agui` whose response survives broken connections.
 * Aborting it cancels the run, which would otherwise linger.
 * @param {Options} [options]
 */
export function rejoiningFetch(options = {}) {
  return async (/** @type {string} */ url, /** @type {RequestInit} */ init) => {
    const run = runUrl(url, JSON.parse(String(init.body)));
    init.signal?.throwIfAborted();
    const tryCancel = () =>
      cancel(run, init).then(
        ({ ok }) => ok,
        () => false,
      );
    // The first cancel may overtake the post.
    const stop = async () => (await tryCancel()) || setTimeout(tryCancel, 1500);
    init.signal?.addEventListener("abort", stop);
    const forget = () => init.signal?.removeEventListener("abort", stop);

    // If no answer comes, the run may still have begun: look for it, but never post twice.
    const first = await fetch(url, init).catch(() => undefined);
    if (first && !first.ok) {
      forget();
      return first;
    }
    const events = follow(run, init, options, first);
    const body = new ReadableStream({
      async pull(controller) {
        const { done, value } = await events.next().catch((error) => {
          forget();
          throw error;
        });
        if (!done) return controller.enqueue(value);
        forget();
        controller.close();
      },
      cancel: () => events.return().then(forget),
    });
    const headers = { "content-type": "text/event-stream" };
    return new Response(body.pipeThrough(new TextEncoderStream()), { headers });
  };
}

/**
 * The address of a run, given that of `POST /agui`.
 * @param {string} url
 * @param {{ threadId: string, runId: string }} ids
 */
export function runUrl(url, { threadId, runId }) {
  const path = `threads/${encodeURIComponent(threadId)}/runs/${encodeURIComponent(runId)}`;
  return new URL(path, new URL(url, globalThis.location?.href)).href;
}

/**
 * Asks the server to stop a run. Its readers get the cancelled outcome.
 * @param {string} run
 * @param {RequestInit} init
 */
export function cancel(run, { headers, credentials }) {
  return fetch(`${run}/cancel`, { method: "POST", headers, credentials, keepalive: true });
}

/**
 * Yields each event of a run once, as a whole SSE frame, over as many connections as it takes.
 * If it cannot, it throws an error whose `status` is that of the last response, if there was one.
 * @param {string} run
 * @param {RequestInit} init
 * @param {Options} [options]
 * @param {Response} [first] The response that began the run; without it, reads from the start.
 * @returns {AsyncGenerator<string, void, void>}
 */
export async function* follow(run, { headers, credentials, signal }, options = {}, first) {
  const { patience = 60_000, silence = 45_000, onConnection } = options;
  const asked = new Headers(headers);
  let response = first;
  let lastData = "{}";
  let deadline = Date.now() + patience;

  for (let failures = 0; ; failures++, response = undefined) {
    let cause;
    try {
      response ??= await within(silence, fetch(run, { headers: asked, credentials, signal }));
      if (response.ok && response.body) {
        onConnection?.(true);
        for await (const frame of frames(response.body, silence)) {
          [failures, deadline] = [0, Date.now() + patience + silence];
          const [id, data] = [getFrameField(frame, "id"), getFrameField(frame, "data")];
          if (id) asked.set("last-event-id", id);
          // This replica is leaving, but the run goes on at another.
          else if (data && JSON.parse(data).code === "shutting_down") break;
          if (!data) continue;
          lastData = data;
          yield frame;
        }
      } else {
        const { error } = await response.json().catch(() => ({}));
        cause = `HTTP ${response.status}. ${error?.message ?? ""}`;
      }
    } catch (error) {
      cause = error;
    }
    if (/^RUN_(FINISHED|ERROR)$/.test(JSON.parse(lastData).type)) return;
    signal?.throwIfAborted();

    deadline = Math.min(deadline, Date.now() + patience);
    const refused = response && !response.ok && response.status < 500 && response.status !== 429;
    if (refused || Date.now() > deadline) {
      const message = `Could not rejoin the run: ${cause ?? "it has no terminal event"}`;
      throw Object.assign(new Error(message, { cause }), { status: response?.status });
    }
    onConnection?.(false);
    const pause = Math.min(100 * (2 ** failures - 1), 2000) * (0.5 + Math.random() / 2);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/**
 * Returns the value of an SSE field of `frame`, or an empty string if it is absent.
 * @param {string} frame
 * @param {"id" | "data"} name
 */
export function getFrameField(frame, name) {
  const pattern = name === "id" ? /(?:^|\n)id: ?([^\n]*)/ : /(?:^|\n)data: ?([^\n]*)/;
  return pattern.exec(frame)?.[1] ?? "";
}

/**
 * Yields whole frames only, so that a break never leaves half an event with the reader.
 * @param {NonNullable<Response["body"]>} body
 * @param {number} silence
 */
async function* frames(body, silence) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let frame = "";
  let atLineStart = true;
  try {
    for (let chunk; !(chunk = await within(silence, reader.read())).done;) {
      const text = decoder.decode(chunk.value, { stream: true });
      for (const line of text.match(/[^\n]+\n?|\n/g) ?? []) {
        frame += line;
        if (atLineStart && line === "\n") {
          yield frame;
          frame = "";
        }
        atLineStart = line.endsWith("\n");
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/**
 * A connection that died in a change of network reports no error; it only goes quiet.
 * @template T
 * @param {number} limit
 * @param {Promise<T>} work
 * @returns {Promise<T>}
 */
function within(limit, work) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("the connection went silent")), limit);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
