// Drives the built-in page in headless Chromium.
// Set SCREENSHOTS to a directory to keep a screenshot of each test.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before } from "node:test";

import { chromium } from "playwright-core";

import { SCRIPTED, startWire } from "./servers.js";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContextOptions} PageOptions */

const OFFLINE_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: OFFLINE_FLAGS });
});
after(() => browser.close());

/**
 * Opens `url`. The test fails on a script error, a policy violation or a cross-origin request.
 * @param {Test} test
 * @param {string} url
 * @param {PageOptions} [options]
 */
export async function openPage(test, url, options) {
  const page = await browser.newPage({ viewport: { width: 1240, height: 760 }, ...options });
  /** @type {string[]} */
  const violations = [];
  page.on("pageerror", (error) => violations.push(error.message));
  page.on("console", (line) => /Policy|Trusted/.test(line.text()) && violations.push(line.text()));
  page.on("request", (request) => {
    if (!request.url().startsWith(new URL(url).origin)) violations.push(request.url());
  });
  test.after(async () => {
    const directory = process.env.SCREENSHOTS;
    const fileName = `${test.name.replace(/\W+/g, "-")}.png`;
    if (directory) await page.screenshot({ path: join(directory, fileName) });
    await page.close();
    assert.deepEqual(violations, []);
  });
  await page.goto(url);
  return page;
}

/**
 * @param {Test} test
 * @param {string[]} [serveOptions]
 * @param {string[]} [harness]
 * @param {PageOptions} [pageOptions]
 */
export async function serveAndOpen(test, serveOptions = [], harness = SCRIPTED, pageOptions) {
  const { url, token } = await startWire(test, serveOptions, harness);
  return openPage(test, `${url}/#token=${token}`, pageOptions);
}

/** @param {Page} page @param {string | object} prompt An object is a script for the harness. */
export async function sendPrompt(page, prompt) {
  const text = typeof prompt === "string" ? prompt : JSON.stringify(prompt);
  await page.getByLabel("Prompt").fill(text);
  await page.keyboard.press("Enter");
}

/** Waits until `turnCount` turns have ended and the page accepts a prompt. @param {Page} page */
export async function waitForTurns(page, turnCount = 1) {
  await page.locator(`.turn:nth-child(${turnCount}):not(.running)`).waitFor();
  await page.locator('#status[data-state="Ready"]').waitFor();
}

/** @param {Page} page @param {number} turnCount */
export async function reloadPage(page, turnCount) {
  await page.reload();
  await waitForTurns(page, turnCount);
}

/** @param {Page} page @param {string} selector */
export function getTexts(page, selector) {
  return page.locator(selector).allTextContents();
}

/** @param {Page | import("playwright-core").Locator} scope @param {string} name */
export function getButton(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

/** Returns the latest card of the tool `name`. @param {Page} page @param {string} name */
export function getToolCard(page, name) {
  return page.locator(`.tool:has(> summary .name:text-is("${name}"))`).last();
}

/**
 * Returns an array that receives each run input that the page posts, with its text in `body`.
 * @param {Page} page
 */
export function recordInputs(page) {
  /** @type {any[]} */
  const inputs = [];
  page.on("request", (request) => {
    if (!request.url().endsWith("/agui")) return;
    const body = request.postData() ?? "";
    inputs.push({ ...JSON.parse(body), body });
  });
  return inputs;
}

/**
 * Responds to each run input with the next of `runs`, for streams that no harness produces.
 * @param {Page} page
 * @param {...(object[] | ((input: any) => object[]) | number)} runs A run's events, a function
 *   from the run input to them, or an HTTP error status.
 */
export async function mockRuns(page, ...runs) {
  await page.route("**/agui", (route) => {
    const run = runs.shift() ?? 500;
    if (typeof run === "number") return route.fulfill({ status: run });
    const events = typeof run === "function" ? run(route.request().postDataJSON()) : run;
    const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
    return route.fulfill({ contentType: "text/event-stream", body });
  });
  return recordInputs(page);
}
