// Runs the commands in the manual's shell blocks, against servers on free ports.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { createTemporaryDirectory, startRedis, startWire } from "./serve/servers.js";

/** Other checks run these: `.ci/run` itself, the endpoint example and the benchmarks. */
const ELSEWHERE = /^(TOKEN=\w+ )?cargo |^\.ci\/|^bench\//;
const TOKEN = "secret";

/**
 * @param {string} page
 * @param {string} language
 */
const blocks = (page, language) =>
  [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`{3}${language}\n(.*?)^\`{3}`, "gms"))].map((match) => match[1]);

const tracked = execFileSync("git", ["ls-files", "*.md", ":!*/src/*", ":!*/tests/*"], { encoding: "utf8" });
const pages = tracked.trim().split("\n");

const commands = pages
  .flatMap((page) => blocks(page, "(?:sh|console)"))
  .flatMap((block) => block.replaceAll("\\\n", "").trim().split("\n"))
  .filter((line) => !line.startsWith("{"))
  .map((line) => line.replace(/^\$ /, "").replace(/ +# .*/, ""))
  .filter((command) => !ELSEWHERE.test(command));

test("every page with Rust in it is a doctest", () => {
  const listed = readFileSync("docs/doctests.rs", "utf8");
  const untested = pages
    .filter((page) => blocks(page, "rust[^\n]*").length > 0)
    .filter((page) => !listed.includes(`"${relative("docs", page)}"`));
  assert.deepEqual(untested, []);
});

test("the JavaScript and JSON blocks parse", () => {
  for (const page of pages) {
    for (const input of blocks(page, "js")) execFileSync("node", ["--check", "--input-type=module"], { input });
    for (const block of blocks(page, "json")) block.split(/\n(?=\{)/).forEach((value) => JSON.parse(value));
  }
});

test("links lead to files and headings that exist", () => {
  const slug = (/** @type {string} */ heading) => heading.toLowerCase().replaceAll(/[^\w -]/g, "").replaceAll(" ", "-");
  for (const page of pages) {
    const prose = readFileSync(page, "utf8").replaceAll(/^`{3}.*?^`{3}/gms, "");
    for (const [link, path, anchor] of prose.matchAll(/\]\(([^:)#]*)(?:#([^)]+))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert(existsSync(target), `${page}: ${link}`);
      if (!anchor) continue;
      const headings = [...readFileSync(target, "utf8").matchAll(/^#+ (.*)/gm)].map((match) => slug(match[1]));
      assert(headings.includes(anchor), `${page}: ${link}`);
    }
  }
});

test("the manual's commands work as typed", async (t) => {
  const [folder, checkout] = [createTemporaryDirectory(t), resolve(".")];
  process.env.WIRE = resolve(String(process.env.WIRE));
  process.chdir(folder);
  const input = { threadId: "thread", runId: "run", messages: [] };
  writeFileSync("input.json", JSON.stringify(input));
  writeFileSync("tokens.txt", `ada ${TOKEN}\n`);
  writeFileSync("adapter.py", blocks(join(checkout, "docs/suite.md"), "python")[0]);
  writeFileSync("agent", "#!/bin/sh\n", { mode: 0o755 });
  copyFileSync(join(checkout, "conformance/tests/producer-cases/empty-deltas.sse"), "run.sse");
  copyFileSync(join(checkout, "wire-cli/src/serve/recording.jsonl"), "run.jsonl");
  for (const name of ["released.schema.json", "events.schema.json"]) {
    copyFileSync(join(checkout, "wire-cli/tests/it/format-1.schema.json"), name);
  }
  for (const name of ["examples", "node_modules"]) symlinkSync(join(checkout, name), name);

  const redis = await startRedis(t);
  const edge = await startWire(t, ["--tokens", "tokens.txt"], ["cat", "run.jsonl"]);
  const env = { ...process.env, TOKEN, PATH: `${dirname(process.env.WIRE)}:${process.env.PATH}` };

  assert(commands.length > 10);
  for (const command of commands) {
    await t.test(command, async (t) => {
      const local = command.replaceAll(/localhost:\d+(\/agent)?/g, new URL(edge.url).host).replace(/redis:\/\/\S+/, redis.url);
      if (!local.startsWith("wire serve")) {
        await promisify(execFile)("bash", ["-o", "pipefail", "-c", local], { env, timeout: 120_000 });
        return;
      }
      const [options, harness = []] = local.split(" -- ").map((part) => part.split(" "));
      const server = await startWire(t, options.slice(2), harness);
      assert.equal((await fetch(server.url)).status, 200);
    });
  }
});
