// Approvals and other interrupts in the built-in page.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import {
  getButton,
  getTexts,
  getToolCard,
  mockRuns,
  recordInputs,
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
  FAILURE,
  SUCCESS,
} from "./events.js";

const resolve = (interruptId, payload) => ({ interruptId, status: "resolved", payload });
const cancel = (interruptId) => ({ interruptId, status: "cancelled" });
const createQuestion = (id, fields) => ({ id, reason: "input_required", message: id, ...fields });
const getField = (page, name) => page.getByRole("textbox", { name });
const clickOnCard = (page, tool, button) => getButton(getToolCard(page, tool), button).click();

/** Serves the a13n recording `first`, and `resumed` to an input with `resume`. */
async function openRecording(t, first, resumed, pageOptions) {
  const paths = [first, resumed].map(
    (name) => `${process.env.WIRE_SHARED}/recordings/a13n/${name}.source.jsonl`,
  );
  const script = 'if grep -q interruptId; then cat "$2"; else cat "$1"; fi';
  const page = await serveAndOpen(t, [], ["sh", "-c", script, "sh", ...paths], pageOptions);
  const inputs = recordInputs(page);
  await sendPrompt(page, "Clean up and pay.");
  await waitForTurns(page);
  return { page, inputs };
}

async function openMock(t, ...runs) {
  const page = await serveAndOpen(t);
  const inputs = await mockRuns(page, ...runs);
  await sendPrompt(page, "Start.");
  await waitForTurns(page);
  return { page, inputs };
}

describe("the page's interrupts", { timeout: 600_000 }, () => {
  test("each approval is on its call's card and stays as a record", async (t) => {
    const { page, inputs } = await openRecording(t, "suspended-approval", "text-plain");
    assert.deepEqual(await getTexts(page, ".tool .question"), ["Run delete?", "Run pay?"]);
    assert.deepEqual(await getTexts(page, ".tool .input"), [
      '{"path": "old.log"}',
      '{"amount":250}',
    ]);
    assert.equal(await page.locator(".target").count(), 0);

    await clickOnCard(page, "delete", "Deny");
    await clickOnCard(page, "delete", "Approve");
    await reloadPage(page, 1);
    await page.getByText("1 of 2 decided").waitFor();
    assert.equal(inputs.length, 1);
    await clickOnCard(page, "pay", "Deny");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [
      resolve("call_2", { approved: false }),
      resolve("call_1", { approved: true }),
    ]);
    const resumedCalls = inputs[1].messages.flatMap(({ toolCalls }) => toolCalls ?? []);
    assert.deepEqual(
      resumedCalls.map(({ id }) => id),
      ["call_1", "call_2"],
    );

    for (const isReloaded of [false, true]) {
      if (isReloaded) await reloadPage(page, 2);
      assert.deepEqual(await getTexts(page, ".tool .decision:visible"), ["Approved", "Denied"]);
      assert.deepEqual(await getTexts(page, ".tool .state"), ["no result", "denied"]);
      assert.equal(await page.locator("#turns button").count(), 0);
    }
  });

  test("approvals and an external call are answered by keyboard", async (t) => {
    const { page, inputs } = await openRecording(t, "suspended-external", "resumed");
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await getField(page, "Enter the result of pick_file.").pressSequentially('{"name": "a.csv"}');
    // The extra Enter keys reach no button.
    await press("Enter", "Enter", "Tab", "Enter", "Enter");
    await page.getByText("2 of 3 decided").waitFor();
    assert.equal(inputs.length, 1);
    await press("Tab", "Tab", "Space");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [
      resolve("call_2", { approved: true }),
      resolve("call_3", { approved: false }),
      resolve("call_1", { name: "a.csv" }),
    ]);
    assert.deepEqual(await getTexts(page, ".tool .state"), ["done", "done", "denied"]);
    assert.equal(await page.evaluate(() => document.activeElement.id), "prompt");
  });

  test("a forwarded call shows the call that will run", async (t) => {
    const options = { colorScheme: "dark", viewport: { width: 360, height: 700 } };
    const { page } = await openRecording(t, "suspended-forwarded", "text-plain", options);
    assert.equal(
      await getToolCard(page, "invoke").locator(".target").textContent(),
      'pick {"n":1}',
    );
    assert.equal(
      await page.locator("#scroller").evaluate((it) => it.scrollWidth - it.clientWidth),
      0,
    );
  });

  test("Enter in one field answers no other", async (t) => {
    const questions = ["Name?", "City?", "Else?"].map((id) => createQuestion(id));
    const { page, inputs } = await openMock(t, [createInterruptOutcome(...questions)], [SUCCESS]);
    await getField(page, "Name?").fill("Ad");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await page.keyboard.type("Oslo\n");
    // Editing withdraws the answer, so the old text is not sent.
    await getField(page, "Name?").fill("Ada");
    await getButton(page, "Skip").last().click();
    await page.getByText("2 of 3 decided").waitFor();
    assert.equal(inputs.length, 1);
    await getField(page, "Name?").press("Enter");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [
      resolve("Name?", "Ada"),
      resolve("City?", "Oslo"),
      cancel("Else?"),
    ]);
  });

  test("the payload follows the reason and the response schema", async (t) => {
    const properties = { approved: { type: "boolean" }, note: { type: "string" } };
    const createSchema = (...required) => ({
      responseSchema: { type: "object", properties, required },
    });
    const outcome = createInterruptOutcome(
      createQuestion("confirm", { reason: "confirmation" }),
      createQuestion("boolean", { responseSchema: { type: "boolean" } }),
      createQuestion("object", createSchema("approved")),
      createQuestion("edit", { reason: "tool_call", toolCallId: "unknown" }),
      createQuestion("note", createSchema("approved", "note")),
    );
    const { page, inputs } = await openMock(t, [outcome], [SUCCESS]);
    const getForm = (name) => page.getByRole("form", { name });
    await getButton(getForm("confirm"), "Approve").click();
    await getButton(getForm("boolean"), "Deny").click();
    await getButton(getForm("object"), "Deny").click();
    await getButton(getForm("edit"), "Other answer").click();
    await page.keyboard.type('{"approved":true,"editedArgs":{}}\n');
    assert.equal(await getButton(getForm("note"), "Approve").count(), 0);
    await page.keyboard.type("yes\n");
    assert.match(
      await getField(page, "note").evaluate((it) => it.validationMessage),
      /type object/,
    );
    await getField(page, "note").fill('{"approved":true,"note":"x"}');
    await page.keyboard.press("Enter");
    await waitForTurns(page, 2);
    assert.deepEqual(
      inputs[1].resume.map(({ payload }) => payload),
      [
        true,
        false,
        { approved: false },
        { approved: true, editedArgs: {} },
        { approved: true, note: "x" },
      ],
    );
  });

  test("numbers are shown and sent unchanged", async (t) => {
    const account = "12345678901234567891";
    const metadata = { tool_name: "pay", args: { account: JSON.rawJSON(account) } };
    const outcome = createInterruptOutcome(
      createQuestion("Code?", { responseSchema: { type: "string" } }),
      createQuestion("Order?", { metadata }),
    );
    const { page, inputs } = await openMock(t, [outcome], [FAILURE], [SUCCESS]);
    const order = `{"id":${account},"values":[1e400,0.10000000000000000001,-0,1.50]}`;
    await getField(page, "Code?").pressSequentially("1.50\n");
    await page.keyboard.type(`${order}\n`);
    await waitForTurns(page, 2);
    await reloadPage(page, 2);
    assert.deepEqual(await getTexts(page, ".input"), [`{"account":${account}}`]);
    await getButton(page, "Try again").click();
    await waitForTurns(page, 3);
    for (const { body, resume } of inputs.slice(1)) {
      assert.equal(resume[0].payload, "1.50");
      assert(body.includes(`"payload":${order}`), body);
    }
  });

  test("a repeated call id selects the pending call of the right agent", async (t) => {
    const inSubagent = { subagentRunId: "s" };
    const { page, inputs } = await openMock(
      t,
      [
        ...createCall("c", "read"),
        createResult("c"),
        ...createCall("c", "delete", '{"path":"\u202egol.exe"}'),
        { type: "SUBAGENT_STARTED", name: "billing", ...inSubagent },
        ...createCall("c", "pay", "{}", inSubagent),
        { type: "SUBAGENT_FINISHED", outcome: { type: "suspended" }, ...inSubagent },
        createInterruptOutcome(
          createApproval("c", { id: "inner", ...inSubagent }),
          createApproval("c", { id: "outer" }),
        ),
      ],
      [createResult("c", "paid", inSubagent), SUCCESS],
    );
    assert.deepEqual(await getTexts(page, ".question"), ["Run delete?", "Run pay?"]);
    assert.equal((await getTexts(page, ".input"))[1], '{"path":"\\u202egol.exe"}');
    await getButton(page.locator(".subagent"), "Approve").click();
    await clickOnCard(page, "delete", "Deny");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [
      resolve("inner", { approved: true }),
      resolve("outer", { approved: false }),
    ]);
    assert.deepEqual(await getTexts(page, ".state"), ["done", "denied", "suspended", "done"]);
  });

  test("a call of an earlier turn is asked about on a new card", async (t) => {
    const outcome = createInterruptOutcome(createApproval("c"));
    const { page, inputs } = await openMock(
      t,
      [...createCall("c", "pay", '{"amount":250}'), outcome],
      [outcome],
      [createResult("c", "paid"), SUCCESS],
    );
    for (const turnCount of [2, 3]) {
      await getButton(page.locator(".turn").last(), "Approve").click();
      await waitForTurns(page, turnCount);
    }
    assert.deepEqual(await getTexts(page, ".input"), ['{"amount":250}', '{"amount":250}']);
    assert.deepEqual(await getTexts(page, ".state"), ["continued below", "done"]);
    assert.deepEqual(inputs[2].messages, inputs[1].messages);
  });

  test("an expired interrupt can only be cancelled", async (t) => {
    const page = await serveAndOpen(t);
    const expiresAt = "2030-01-01T00:00:00Z";
    const calls = [...createCall("a", "pay"), ...createCall("b", "delete")];
    const outcome = createInterruptOutcome(createApproval("a", { expiresAt }), createApproval("b"));
    const inputs = await mockRuns(page, [...calls, outcome], [SUCCESS]);
    await page.clock.setFixedTime(Date.parse(expiresAt) - 1);
    await sendPrompt(page, "Start.");
    await clickOnCard(page, "pay", "Approve");
    await page.clock.setFixedTime(expiresAt);
    await clickOnCard(page, "delete", "Approve");
    await clickOnCard(page, "pay", "Dismiss");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [cancel("a"), resolve("b", { approved: true })]);
  });

  test("a new prompt cancels every interrupt, including an unsent approval", async (t) => {
    const { page, inputs } = await openRecording(t, "suspended-approval", "text-plain");
    await clickOnCard(page, "pay", "Approve");
    await sendPrompt(page, "No, wait.");
    await waitForTurns(page, 2);
    assert.deepEqual(inputs[1].resume, [cancel("call_2"), cancel("call_1")]);
    assert.doesNotMatch(inputs[1].body, /toolCalls/);
    assert.deepEqual(await getTexts(page, ".tool .state"), ["cancelled", "cancelled"]);
    assert.deepEqual(await getTexts(page, ".decision:visible"), ["Cancelled", "Cancelled"]);
  });

  for (const [name, failedRun, decision] of [
    ["a rejected", 503, "Cancelled"],
    ["a failed", [FAILURE], "Approved"],
  ]) {
    test(`a prompt after ${name} resume still covers the interrupts`, async (t) => {
      const interruptedRun = [
        ...createCall("c", "pay"),
        createInterruptOutcome(createApproval("c")),
      ];
      const { page, inputs } = await openMock(t, interruptedRun, failedRun, [SUCCESS], [SUCCESS]);
      await getButton(page, "Approve").click();
      for (const turnCount of [2, 3]) {
        await waitForTurns(page, turnCount);
        await sendPrompt(page, "Something else.");
      }
      await waitForTurns(page, 4);
      assert.deepEqual([inputs[2].resume, inputs[3].resume], [[cancel("c")], undefined]);
      await reloadPage(page, 4);
      assert.deepEqual(await getTexts(page, ".decision"), [decision]);
    });
  }
});
