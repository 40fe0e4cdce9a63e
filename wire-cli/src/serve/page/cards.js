// The collapsible cards of a turn: reasoning, subagents and tool calls.

import { createElement, escapeBidiControls, stickToEnd } from "./dom.js";

export class Card {
  body = createElement("div", "body");
  /** The state to show if the run that resumes this card never completes it. */
  fallbackState = "no result";
  #stateLabel = createElement("span", "state");

  /** @param {string} className @param {string} label @param {string} [name] */
  constructor(className, label, name = "") {
    const summary = createElement(
      "summary",
      "",
      createElement("span", "label", label),
      createElement("code", "name", escapeBidiControls(name)),
      this.#stateLabel,
    );
    this.element = createElement("details", `card ${className}`, summary, this.body);
    this.element.open = true;
    this.state = "running";
  }

  get state() {
    return this.#stateLabel.textContent;
  }

  set state(state) {
    this.element.dataset.state = this.#stateLabel.textContent = state;
  }
}

export class ToolCard extends Card {
  arguments = "";
  hasResult = false;
  #input = createElement("pre", "input");
  #output = createElement("pre", "output");

  /** @param {string} callId @param {string} name @param {string} [subagentRunId] */
  constructor(callId, name, subagentRunId) {
    super("tool", "Tool", name);
    this.callId = callId;
    this.name = name;
    this.subagentRunId = subagentRunId;
    this.body.append(this.#input, this.#output);
  }

  /** @param {string} delta */
  appendArguments(delta) {
    this.arguments += delta;
    this.#input.append(escapeBidiControls(delta));
  }

  /** @param {string} delta */
  appendOutput(delta) {
    if (!this.#output.hasChildNodes()) stickToEnd(this.#output, this.#output);
    this.#output.append(delta);
  }

  /** Inserts `form` between the arguments and the result. @param {HTMLElement} form */
  addForm(form) {
    this.#output.before(form);
  }

  /** @param {import("./turn.js").AguiEvent} event A TOOL_CALL_RESULT. */
  showResult({ content, metadata }) {
    this.hasResult = true;
    this.#output.textContent =
      typeof content === "string" ? content : content.map(describePart).join("\n");
    // A harness reports a denied or cancelled call as a failure.
    const failedState = this.fallbackState === "no result" ? "failed" : this.fallbackState;
    this.state = metadata?.["wire.failed"] ? failedState : "done";
  }
}

/**
 * Media is named, not loaded: a URL from an agent could exfiltrate data.
 * @param {Record<string, any>} part
 */
function describePart({ type, text, source }) {
  if (type === "text") return text;
  return `[${type}: ${source?.type === "url" ? source.value : (source?.mimeType ?? "attached")}]`;
}
