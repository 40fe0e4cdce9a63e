// The built-in page in front of the a13n example, whose tools write real files.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import {
  getButton,
  getTexts,
  getToolCard,
  sendPrompt,
  serveAndOpen,
  waitForTurns,
} from "./browser.js";
import { createExample } from "./examples.js";

async function openExample(t, prompt) {
  const example = createExample(t, "a13n");
  const page = await serveAndOpen(t, [], example.command);
  page.setDefaultTimeout(120_000);
  await sendPrompt(page, prompt);
  await waitForTurns(page);
  return { page, example };
}

describe("the page with a live a13n agent", { timeout: 900_000 }, () => {
  test("nests the subagent", async (t) => {
    const { page } = await openExample(t, "How many words is <b>this</b>?");
    assert.deepEqual(await getTexts(page, ".subagent > summary .state"), ["done"]);
    assert.deepEqual(await getTexts(page, ".subagent .tool .name"), ["count_words"]);
    assert.match((await getTexts(page, ".subagent .input"))[0], /<b>this<\/b>/);
  });

  for (const [deniedTool, approvedTool, expectedEffects, expectedStates] of [
    ["send_email", "pay", { payments: "250\n" }, ["done", "denied"]],
    ["pay", "send_email", { outbox: "billing@example.com\n" }, ["denied", "done"]],
  ]) {
    test(`runs only ${approvedTool} when ${deniedTool} is denied`, async (t) => {
      const { page, example } = await openExample(t, "Pay the invoice and send the receipt.");
      await getButton(getToolCard(page, deniedTool), "Deny").click();
      assert.deepEqual(example.readSideEffects(), {});
      await getButton(getToolCard(page, approvedTool), "Approve").click();
      await waitForTurns(page, 2);
      assert.deepEqual(example.readSideEffects(), expectedEffects);
      assert.deepEqual(await getTexts(page, ".tool .state"), expectedStates);
      assert.deepEqual(await getTexts(page, ".text"), ["I have followed your decisions."]);
    });
  }
});
