// The built-in page in headless Chromium: rendering, controls, connections and tokens.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import {
  getButton,
  getTexts,
  mockRuns,
  openPage,
  reloadPage,
  sendPrompt,
  serveAndOpen,
  waitForTurns,
} from "./browser.js";
import { createCall, SUCCESS } from "./events.js";
import { createTemporaryDirectory, SCRIPTED, startProxy, startWire, tokensFile } from "./servers.js";

const getExpectedText = (tokens) =>
  Array.from({ length: tokens }, (_, n) => n + 1)
    .map((n) => (n % 7 ? `${n} ` : `${n} 跑🙂\u2028\n\nid: 1\ndata: x `))
    .join("");

async function signIn(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await getButton(page, "Continue").click();
}

describe("the page", { timeout: 600_000 }, () => {
  test("shows the recording", async (t) => {
    const page = await serveAndOpen(t, [], [], { deviceScaleFactor: 1.5 });
    assert.doesNotMatch(page.url(), /token/);
    await sendPrompt(page, "The expiry test is failing. Can you fix it?");
    await waitForTurns(page);
    assert.match((await getTexts(page, ".reasoning .text"))[0], /^The test fails.*off by one\.$/);
    assert.deepEqual(await getTexts(page, ".tool .name"), ["edit_file", "shell"]);
    assert.deepEqual(await getTexts(page, ".tool .state"), ["done", "done"]);
    assert.match((await getTexts(page, ".tool .output"))[1], /2 passed in 0.04s$/);
    assert.match((await getTexts(page, ".usage"))[0], /5,866 in3,712 cached161 out31 reasoning/);
    const types = await getTexts(page, ".event .type");
    assert.deepEqual([types[0], types.at(-1)], ["RUN_STARTED", "RUN_FINISHED"]);
    await page.getByText("TOOL_CALL_RESULT").first().click();
    await page.locator(".event pre").getByText('"content": "1 replacement').waitFor();
    await page.locator(".event[open]").evaluate((row) => row.scrollIntoView({ block: "center" }));
  });

  test("keeps markup in every field as text", async (t) => {
    const page = await serveAndOpen(t, [], [], { colorScheme: "dark" });
    const shown = [];
    const markup = (field) => `</pre>"'><i id=${field}>${field}</i>&amp;<img src=${field}>`;
    const visible = (field) => (shown.push(markup(field)), markup(field));
    const [messageId, toolCallId, subagentRunId] = ["m", "c", "s"].map(markup);
    const inChild = { subagentRunId, messageId: markup("inner") };
    const image = { type: "image", source: { type: "url", value: visible("url") } };
    const interrupts = [{ id: markup("i"), reason: "approval", message: visible("question") }];
    const inputs = await mockRuns(
      page,
      [
        { type: "RUN_STARTED", threadId: markup("t"), runId: markup("r") },
        { type: "REASONING_MESSAGE_START", messageId: markup("think") },
        {
          type: "REASONING_MESSAGE_CONTENT",
          messageId: markup("think"),
          delta: visible("thought"),
        },
        { type: "TEXT_MESSAGE_START", messageId },
        { type: "TEXT_MESSAGE_CONTENT", messageId, delta: visible("text") },
        { type: "TOOL_CALL_START", toolCallId, toolCallName: visible("tool") },
        { type: "TOOL_CALL_ARGS", toolCallId, delta: visible("arguments") },
        { type: "TOOL_CALL_START", toolCallId: "streaming", toolCallName: "shell" },
        {
          type: "CUSTOM",
          name: "axio.ToolOutputDelta",
          value: { tool_use_id: "streaming", delta: visible("output") },
        },
        { type: "CUSTOM", name: markup("custom"), value: markup("value") },
        { type: markup("type") },
        {
          type: "SUBAGENT_STARTED",
          subagentRunId,
          name: visible("child"),
          description: visible("task"),
        },
        { type: "TEXT_MESSAGE_START", ...inChild },
        { type: "TEXT_MESSAGE_CONTENT", ...inChild, delta: visible("childtext") },
        { type: "SUBAGENT_ERROR", subagentRunId, message: visible("childerror") },
        {
          type: "TOOL_CALL_RESULT",
          toolCallId,
          messageId: "result",
          content: [{ type: "text", text: visible("result") }, image],
          metadata: { "wire.failed": true },
        },
        {
          type: "RUN_FINISHED",
          outcome: { type: "interrupt", interrupts },
          result: [markup("final")],
          metadata: { "wire.stopReason": visible("reason") },
          usage: [{ provider: visible("provider"), model: visible("model"), inputTokens: 1 }],
        },
      ],
      [{ type: "RUN_ERROR", message: visible("error"), code: visible("code") }],
    );
    await sendPrompt(page, visible("prompt"));
    await waitForTurns(page);
    await sendPrompt(page, "Go on.");
    await waitForTurns(page, 2);

    for (const reloaded of [false, true]) {
      if (reloaded) await reloadPage(page, 2);
      await page.locator(".event").evaluateAll((rows) => rows.forEach((row) => (row.open = true)));
      await page.locator(".event:last-child pre").waitFor();
      const conversation = await page.locator("#turns").textContent();
      for (const text of shown) assert(conversation.includes(text), text);
      assert.equal(await page.locator("i, main img, aside img").count(), 0);
    }
    assert.deepEqual(await getTexts(page, ".subagent .text"), [markup("childtext")]);
    assert.deepEqual(await getTexts(page, ".tool .state"), ["failed", "no result"]);
    const roles = inputs[1].messages.map(({ role }) => role);
    assert.deepEqual(roles, ["user", "reasoning", "assistant", "tool", "user"]);
    assert.deepEqual(inputs[1].resume, [{ interruptId: markup("i"), status: "cancelled" }]);
  });

  test("stops a lingering turn and sends the next", async (t) => {
    const page = await serveAndOpen(t, ["--linger", "60"]);
    await sendPrompt(page, {});
    await page.getByText("1 2 3").waitFor();
    await getButton(page, "Stop").click();
    await waitForTurns(page);
    assert.deepEqual(await getTexts(page, ".notice"), ["Stopped."]);
    assert.equal(await page.evaluate(() => document.activeElement.id), "prompt");
    await sendPrompt(page, { tokens: 3 });
    await waitForTurns(page, 2);
    assert.equal((await getTexts(page, ".text"))[1], "1 2 3 ");

    await getButton(page, "New thread").click();
    await page.getByText("Send a prompt to start").waitFor();
  });

  test("offers to try a failed turn again", async (t) => {
    const page = await serveAndOpen(t, [], SCRIPTED, { viewport: { width: 390, height: 700 } });
    await sendPrompt(page, { tokens: 2, fail: true });
    await getButton(page, "Try again").click();
    await waitForTurns(page, 2);
    assert.deepEqual(await getTexts(page, ".text"), ["1 2 ", "1 2 "]);
    assert.match((await getTexts(page, ".error"))[1], /The agent turn failed/);
    assert.doesNotMatch(await page.content(), /hunter2/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  });

  test("rejoins after a dropped connection and after a reload", async (t) => {
    const { url, token } = await startWire(t, ["--linger", "60"]);
    const proxy = await startProxy(t, () => ({ url }));
    const page = await openPage(t, `${proxy.url}/#token=${token}`);
    const positions = [];
    page.on("request", (sent) => {
      if (sent.url().includes("/runs/")) positions.push(sent.headers()["last-event-id"]);
    });
    const gate = () => join(createTemporaryDirectory(t), "open");
    const gates = { 10: gate(), 100: gate() };
    await sendPrompt(page, { tokens: 250, pause: 2, gates });
    await page.getByText("1 2 3").waitFor();
    const rejoined = page.waitForResponse(/\/runs\//);
    proxy.cutAll();
    await rejoined;
    writeFileSync(gates[10], "");
    await page.getByText("22 23 24").waitFor();
    assert(getExpectedText(250).startsWith((await getTexts(page, ".text"))[0]));

    await page.reload();
    writeFileSync(gates[100], "");
    await waitForTurns(page);
    assert.deepEqual(await getTexts(page, ".text"), [getExpectedText(250)]);
    assert.equal(await page.locator(".event").count(), 254);
    assert(Number(positions[0]) > 3 && positions.at(-1) === undefined, String(positions));
  });

  test("asks for a token", async (t) => {
    const { url } = await startWire(t, ["--tokens", tokensFile(t)]);
    const page = await openPage(t, url);
    await signIn(page, "wrong");
    await sendPrompt(page, { tokens: 2 });
    await page.getByText("The server rejected the last token.").waitFor();
    assert.equal(await page.getByLabel("Token", { exact: true }).inputValue(), "");
    await signIn(page, " token-0 ");
    await getButton(page, "Try again").click();
    await waitForTurns(page, 2);
    const shown = await getTexts(page, ".turn");
    assert.deepEqual(await getTexts(page, ".text"), ["1 2 "]);
    await reloadPage(page, 2);
    assert.deepEqual(await getTexts(page, ".turn"), shown);
  });

  test("asks for a token when a rejoin gets 401, and continues the run", async (t) => {
    const { url, token } = await startWire(t, ["--linger", "60"]);
    const proxy = await startProxy(t, () => ({ url }));
    const page = await openPage(t, `${proxy.url}/#token=${token}`);
    const gate = join(createTemporaryDirectory(t), "open");
    await sendPrompt(page, { tokens: 6, gates: { 3: gate } });
    await page.getByText("1 2 3").waitFor();
    await page.route("**/runs/*", (route) => route.fulfill({ status: 401 }), { times: 1 });
    proxy.cutAll();
    await signIn(page, `${url}/#token=${token}`);
    writeFileSync(gate, "");
    await waitForTurns(page);
    assert.deepEqual(await getTexts(page, ".text, .error:visible"), ["1 2 3 4 5 6 "]);
  });

  test("fails a turn within seconds when the server is down", async (t) => {
    const { url, token, child } = await startWire(t, []);
    const page = await openPage(t, `${url}/#token=${token}`, {
      viewport: { width: 360, height: 700 },
    });
    await sendPrompt(page, { tokens: 3, gates: { 3: join(createTemporaryDirectory(t), "closed") } });
    await page.getByText("1 2 3").waitFor();
    child.kill("SIGKILL");
    await once(child, "exit");

    await page.getByText("Reconnecting").waitFor();
    const overflows = await page
      .locator("header, header > *")
      .evaluateAll((elements) =>
        elements.map(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth),
      );
    assert.deepEqual(overflows, [0, 0, 0, 0, 0]);
    // Each wait times out after 30 s, which is half of the time that the page tries to rejoin.
    await getButton(page, "Stop").click();
    await page.getByText("did not confirm the stop").waitFor();
    await sendPrompt(page, "Hello?");
    await page.getByText("The server is unreachable.").waitFor();
  });

  test("ignores the second click of a double click on Send", async (t) => {
    const page = await serveAndOpen(t);
    const gate = join(createTemporaryDirectory(t), "open");
    await page.getByLabel("Prompt").fill(JSON.stringify({ tokens: 3, gates: { 1: gate } }));
    await getButton(page, "Send").dblclick();
    assert.equal(await page.locator("#status").textContent(), "Running");
    writeFileSync(gate, "");
    await waitForTurns(page);
    assert.deepEqual(await getTexts(page, ".text, .notice"), ["1 2 3 "]);
  });

  test("keeps the draft across a reload", async (t) => {
    const page = await serveAndOpen(t);
    const draft = JSON.stringify({ tokens: 1 });
    await page.getByLabel("Prompt").fill(draft);
    await page.reload();
    assert.equal(await page.getByLabel("Prompt").inputValue(), draft);
    await page.keyboard.press("Enter");
    await waitForTurns(page);
    await reloadPage(page, 1);
    assert.equal(await page.getByLabel("Prompt").inputValue(), "");
  });

  test("scrolls streaming tool output to its end", async (t) => {
    const page = await serveAndOpen(t);
    const deltas = Array.from({ length: 100 }, (_, index) => ({
      type: "CUSTOM",
      name: "axio.ToolOutputDelta",
      value: { tool_use_id: "c", delta: `line ${index}\n` },
    }));
    await mockRuns(page, [...createCall("c", "shell"), ...deltas, SUCCESS]);
    await sendPrompt(page, "Build.");
    await waitForTurns(page);
    await page.waitForFunction(() => {
      const { scrollTop, scrollHeight, clientHeight } = document.querySelector(".output");
      return scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 2;
    });
  });
});
