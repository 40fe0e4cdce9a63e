// Generates TypeScript types from derived schemas, and compiles real events against them.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

const { path: directory, remove: removeDirectory } = mkdtempDisposableSync(
  join(tmpdir(), "wire-types-"),
);
after(removeDirectory);

/**
 * The command of docs/versions.md.
 * @param {string} name
 * @param {string | Buffer} schema
 */
function generateTypes(name, schema) {
  writeFileSync(join(directory, `${name}.json`), schema);
  const [input, output] = [join(directory, `${name}.json`), join(directory, `${name}.ts`)];
  execFileSync("npx", ["json2ts", "--no-additionalProperties", "-i", input, "-o", output]);
  return readFileSync(output, "utf8");
}

/**
 * @param {string} types The name of a generated file.
 * @param {string} program
 * @returns {string} The compiler's diagnostics.
 */
function compileProgram(types, program) {
  const file = join(directory, `uses-${types}.ts`);
  writeFileSync(file, `import type { WireEvent } from "./${types}";\n${program}`);
  const flags = ["--strict", "--noEmit", "--ignoreConfig"];
  const { status, stdout, stderr } = spawnSync("npx", ["tsc", ...flags, file], {
    encoding: "utf8",
  });
  return status === 0 ? "" : stdout + stderr;
}

/** @param {string} lines */
const formatEventList = (lines) =>
  `export const events: WireEvent[] = [${lines.trim().split("\n").join(",\n")}];`;
/** @param {string[]} args */
const deriveSchema = (...args) => execFileSync("target/debug/examples/schema", args);
const recordings = `${process.env.WIRE_SHARED}/recordings`;

test("every axio event has its type, and a switch narrows it", () => {
  generateTypes("axio", deriveSchema());
  const narrowing = `
    export function size(event: WireEvent): number {
      switch (event.type) {
        case "TextDelta": return event.data.delta.length;
        case "ImageOutput": return event.data.data.data.length;
        case "Error": return event.data.exception.code.length;
        default: return 0;
      }
    }`;
  const events = formatEventList(readFileSync(`${recordings}/axio/all-events.jsonl`, "utf8"));
  assert.equal(compileProgram("axio", events + narrowing), "");
  assert.match(
    compileProgram("axio", narrowing.replace("data.delta", "data.text")),
    /'text' does not exist/,
  );
});

test("the flat AG-UI events have their types", () => {
  generateTypes("agui", deriveSchema("ag-ui"));
  const run = `${recordings}/a13n/child-inline.source.jsonl`;
  const events = execFileSync(String(process.env.WIRE), ["observe", run], { encoding: "utf8" });
  assert.equal(compileProgram("agui", formatEventList(events)), "");
  assert.match(compileProgram("agui", formatEventList(`{"type":"RUN_ERROR"}`)), /message/);
});

test("recursion, omitted fields, nulls and doc comments carry over", () => {
  const types = generateTypes("plan", readFileSync("wire-cli/tests/it/format-1.schema.json"));
  assert.match(types, /What to do\./);
  const program = `
    export const depth = (step: { steps: (typeof step)[] }): number => 1 + Math.max(0, ...step.steps.map(depth));
    export const read = (event: WireEvent): number =>
      event.type === "Planned" ? depth(event.data.plan) : (event.data.exitCode ?? 0) + (event.data.output?.data.length ?? 0);`;
  assert.equal(compileProgram("plan", program), "");
  assert.match(compileProgram("plan", program.replace("exitCode ?? 0", "exitCode")), /undefined/);
  assert.match(compileProgram("plan", program.replace("output?.", "output.")), /null/);
});
