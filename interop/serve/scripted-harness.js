// An axio harness that does as the run input's `forwardedProps`, or else its prompt, says.

import { existsSync } from "node:fs";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const input = /** @type {any} */ (await json(process.stdin));
const script = input.forwardedProps ?? JSON.parse(input.messages.at(-1).content);
const { tokens = Infinity, pause = 10, fail = false, pid = false, gates = {} } = script;

/** @param {string} type @param {object} data */
const send = (type, data) => console.log(JSON.stringify({ version: 1, type, data }));

if (pid) send("TextDelta", { index: 0, delta: `${process.pid} ` });
for (let n = 1; n <= tokens; n++) {
  // A cut may fall inside a character, and text may look like framing.
  send("TextDelta", { index: 0, delta: n % 7 ? `${n} ` : `${n} 跑🙂\u2028\n\nid: 1\ndata: x ` });
  await sleep(pause);
  // A gate is a file that must exist before the run goes on past that token.
  while (n in gates && !existsSync(gates[n])) await sleep(20);
}
if (fail) throw new Error("hunter2");
const cached = { cache_read_tokens: 0, cache_write_tokens: 0, reasoning_tokens: 0 };
const usage = { input_tokens: 1200, output_tokens: tokens, ...cached };
send("SessionEndEvent", { stop_reason: "end_turn", total_usage: usage });
