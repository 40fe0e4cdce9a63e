// The messages and state that the built-in page sends, and what it keeps across a reload.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { applyPatch } from "../../wire-cli/src/serve/page/json.js";
import {
  getButton,
  getTexts,
  mockRuns,
  reloadPage,
  sendPrompt,
  serveAndOpen,
  waitForTurns,
} from "./browser.js";
import {
  createApproval,
  createCall,
  createInterruptOutcome,
  createResult,
  createText,
  FAILURE,
  SUCCESS,
} from "./events.js";

/** Formats each message as `role: content [call ids]`. */
function formatMessages({ messages }) {
  return messages.map(({ role, content, toolCalls }) => {
    const callIds = toolCalls && `[${toolCalls.map(({ id }) => id)}]`;
    return [`${role}:`, content, callIds].filter(Boolean).join(" ");
  });
}

/** Sends the prompts "1", "2" and so on, one for each of `runs`. */
async function runPrompts(t, ...runs) {
  const page = await serveAndOpen(t);
  const inputs = await mockRuns(page, ...runs);
  for (const index of runs.keys()) {
    await sendPrompt(page, String(index + 1));
    await waitForTurns(page, index + 1);
  }
  return { page, inputs };
}

describe("the page's history", { timeout: 600_000 }, () => {
  const interruptedRun = [
    { type: "STATE_SNAPSHOT", snapshot: { step: 1 } },
    ...createCall("c", "pay"),
    createInterruptOutcome(createApproval("c")),
  ];
  const failedRun = [
    { type: "STATE_DELTA", delta: [{ op: "replace", path: "/step", value: 2 }] },
    createResult("c", "first attempt"),
    ...createText("broken", "Broken"),
    FAILURE,
  ];
  for (const [name, continueThread, status, expectedMessages] of [
    ["an approval", (page) => getButton(page, "Approve").click(), "resolved", []],
    ["a prompt", (page) => sendPrompt(page, "Next"), "cancelled", ["user: Next"]],
  ]) {
    test(`Try again repeats the run input of ${name}`, async (t) => {
      const page = await serveAndOpen(t);
      const completedRun = [createResult("c", "paid"), ...createText("m", "Done"), SUCCESS];
      const inputs = await mockRuns(page, interruptedRun, failedRun, 503, completedRun, [SUCCESS]);
      await sendPrompt(page, "Pay");
      await waitForTurns(page);
      await continueThread(page);
      await waitForTurns(page, 2);
      await getButton(page, "Try again").click();
      await waitForTurns(page, 3);
      await reloadPage(page, 3);
      await getButton(page, "Try again").click();
      await waitForTurns(page, 4);
      await sendPrompt(page, "Last");
      await waitForTurns(page, 5);

      const attempts = inputs
        .slice(1, 4)
        .map(({ messages, state, resume }) => ({ messages, state, resume }));
      assert.deepEqual(attempts, [attempts[0], attempts[0], attempts[0]]);
      assert.deepEqual([attempts[0].resume[0].status, attempts[0].state], [status, { step: 1 }]);
      assert.equal(new Set(inputs.map(({ runId }) => runId)).size, 5);
      assert.deepEqual(formatMessages(inputs[4]), [
        ...["user: Pay", "assistant: [c]", "tool: paid"],
        ...expectedMessages,
        ...["assistant: Done", "user: Last"],
      ]);
      assert.equal(await page.locator(".prompt").count(), 2 + expectedMessages.length);
      assert.deepEqual(await getTexts(page, ".output"), ["first attempt", "paid"]);
    });
  }

  test("one model response is one assistant message", async (t) => {
    const createResponse = (fields, ...callIds) => [
      ...callIds.flatMap((id) => createCall(id, "read", "{}", fields)),
      ...callIds.toReversed().map((id) => createResult(id, id)),
    ];
    const run = [
      ...createResponse({ parentMessageId: "unannounced" }, "a", "b"),
      ...createText("m", "Next"),
      ...createResponse({ parentMessageId: "m" }, "c", "d"),
      ...createResponse({}, "a", "b"),
      ...createCall("unanswered", "read"),
      SUCCESS,
    ];
    const { inputs } = await runPrompts(t, run, [SUCCESS]);
    assert.deepEqual(formatMessages(inputs[1]), [
      "user: 1",
      ...["assistant: [a,b]", "tool: a", "tool: b"],
      ...["assistant: Next [c,d]", "tool: c", "tool: d"],
      ...["assistant: [a,b]", "tool: a", "tool: b"],
      "user: 2",
    ]);
    assert.equal(new Set(inputs[1].messages.map(({ id }) => id)).size, 11);
  });

  test("a message snapshot removes a rejected response", async (t) => {
    const corrected = { id: "kept", role: "assistant", content: "Corrected" };
    const run = ({ messages }) => [
      ...createText("kept", "Draft"),
      ...createText("rejected", "Rejected"),
      ...createCall("c", "delete"),
      { type: "MESSAGES_SNAPSHOT", messages: [...messages, corrected] },
      ...createText("kept", " text"),
      ...createText("final", "Final"),
      SUCCESS,
    ];
    const { page, inputs } = await runPrompts(t, run, [SUCCESS]);
    const texts = ["Corrected text", "Final"];
    assert.deepEqual(formatMessages(inputs[1]), [
      "user: 1",
      ...texts.map((text) => `assistant: ${text}`),
      "user: 2",
    ]);
    await reloadPage(page, 2);
    assert.deepEqual(await getTexts(page, ".text, .tool"), texts);
  });

  test("the state is sent back with its numbers unchanged", async (t) => {
    const run = [
      { type: "STATE_SNAPSHOT", snapshot: { id: JSON.rawJSON("12345678901234567891"), list: [] } },
      {
        type: "STATE_DELTA",
        delta: [{ op: "add", path: "/list/-", value: JSON.rawJSON("1e400") }],
      },
      SUCCESS,
    ];
    const { inputs } = await runPrompts(t, run, [SUCCESS]);
    assert.match(inputs[1].body, /"state":{"id":12345678901234567891,"list":\[1e400\]}/);
  });

  test("a state patch mutates neither its document nor a prototype", () => {
    const document = { list: [1, 2, 3], "a/b": { "~": 1 } };
    const original = JSON.stringify(document);
    const patched = applyPatch(document, [
      { op: "move", from: "/list/0", path: "/list/2" },
      { op: "copy", from: "/a~1b", path: "/__proto__" },
      { op: "replace", path: "/__proto__/~0", value: 2 },
      { op: "remove", path: "/list/1" },
    ]);
    assert.equal(JSON.stringify(patched), '{"list":[2,1],"a/b":{"~":1},"__proto__":{"~":2}}');
    assert.equal(JSON.stringify(document), original);
    assert.equal(applyPatch(document, [{ op: "replace", path: "", value: 7 }]), 7);
    assert.throws(() => applyPatch({}, [{ op: "add", path: "/constructor/x" }]), /does not exist/);
  });

  test("a thread over the session storage quota survives a reload", async (t) => {
    // Metadata is stored but not rendered, which keeps the layout cheap.
    const largeEvent = { ...SUCCESS, metadata: { padding: "x".repeat(6_000_000) } };
    const runs = [
      [...createText("a", "First"), SUCCESS],
      [...createText("b", "Second"), largeEvent],
    ];
    const { page } = await runPrompts(t, ...runs);
    // The server has neither run, so only the tab's storage can restore them.
    await reloadPage(page, 2);
    assert.deepEqual(await getTexts(page, ".text, .error:visible"), ["First", "Second"]);
    const inputs = await mockRuns(page, [SUCCESS]);
    await sendPrompt(page, "3");
    await waitForTurns(page, 3);
    assert.deepEqual(
      inputs[0].messages.map(({ content }) => content),
      ["1", "First", "2", "Second", "3"],
    );
  });

  test("a turn runs, with an alert, when the browser stores nothing", async (t) => {
    const page = await serveAndOpen(t);
    await page.evaluate(() => {
      Storage.prototype.setItem = () => {
        throw new DOMException("The quota is exceeded.", "QuotaExceededError");
      };
    });
    await sendPrompt(page, { tokens: 2 });
    await waitForTurns(page);
    assert.deepEqual(await getTexts(page, ".text"), ["1 2 "]);
    assert(await page.getByText("exceeds the browser's storage limit").isVisible());
  });
});
