// Runs a Python example with a state directory of its own.

import { globSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";

import { createTemporaryDirectory } from "./servers.js";

/** @param {import("node:test").TestContext} test @param {"a13n" | "axio"} harness */
export function createExample(test, harness) {
  const stateHome = createTemporaryDirectory(test);
  const directory = join(stateHome, `wire-example-${harness}`);
  const script = join(import.meta.dirname, `../../examples/python/${harness}_agent.py`);
  return {
    command: ["env", `XDG_STATE_HOME=${stateHome}`, "python", script],
    directory,
    /** Returns the contents of the files that the tools wrote, by extension. */
    readSideEffects() {
      const paths = globSync(join(directory, "*.{payments,outbox}"));
      return Object.fromEntries(
        paths.map((path) => [extname(path).slice(1), readFileSync(path, "utf8")]),
      );
    },
  };
}
