// The form that answers one interrupt, and afterwards records the answer.

import { createButton, createElement, escapeBidiControls, submitOnEnter } from "./dom.js";
import { parseJson } from "./json.js";

/** @typedef {{ id: string } & Record<string, any>} Interrupt */
/** @typedef {{ interruptId: string, status: "resolved" | "cancelled", payload?: any }} ResumeEntry */

export class InterruptForm {
  /** The user's decision, which can change until it is sent. @type {ResumeEntry | undefined} */
  entry;
  /** Whether a run may have acted on the decision, which makes its record final. */
  isDelivered = false;
  #input = createElement("textarea", "");
  #controls = createElement("div", "controls");
  #decisionLabel = createElement("p", "decision");
  #card;
  #onChange;

  /**
   * @param {Interrupt} interrupt
   * @param {import("./cards.js").ToolCard | undefined} card The call that `interrupt` concerns.
   * @param {() => void} onChange Called after the user sets or clears `entry`.
   */
  constructor(interrupt, card, onChange) {
    this.interrupt = interrupt;
    this.#card = card;
    this.#onChange = onChange;
    const target = getTargetCall(interrupt);
    const toolName = escapeBidiControls(target?.name ?? card?.name ?? "");
    const isApproval = createApprovalPayload(interrupt, true) !== undefined;
    const toolQuestion = isApproval ? `Run ${toolName}?` : `Enter the result of ${toolName}.`;
    const question =
      interrupt.message ?? (toolName ? toolQuestion : `The agent is waiting: ${interrupt.reason}`);

    this.element = createElement("form", "interrupt", createElement("p", "question", question));
    this.element.ariaLabel = this.#input.ariaLabel = question;
    this.element.tabIndex = -1;
    // The call on the card may be a proxy for the call that will run.
    if (target && (target.name !== card?.name || !isSameJson(target.arguments, card.arguments))) {
      const text = escapeBidiControls(`${target.name} ${target.arguments}`);
      this.element.append(createElement("pre", "target", text));
    }
    this.element.append(this.#controls, this.#decisionLabel);
    if (isApproval) this.#addApprovalControls();
    else this.#addTextControls();
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submitText();
    });
  }

  get isExpired() {
    return Date.parse(this.interrupt.expiresAt) <= Date.now();
  }

  /** Focuses no button, so that a repeated Enter key cannot approve this call too. */
  focus() {
    (this.#input.isConnected ? this.#input : this.element).focus();
  }

  /** Shows a decision that is not sent yet. @param {ResumeEntry | undefined} entry */
  setEntry(entry) {
    this.entry = entry;
    const decision = entry ? this.#classifyEntry(entry) : "";
    this.element.dataset.decision = decision;
    const isAnswer = decision === "Answered";
    this.#decisionLabel.textContent = isAnswer
      ? `Answered: ${JSON.stringify(entry?.payload)}`
      : decision;
    for (const button of this.#controls.querySelectorAll("button[value]")) {
      button.ariaPressed = String(button.getAttribute("value") === decision);
    }
  }

  /** An expired interrupt can only be cancelled, so this discards any other decision. */
  checkExpiry() {
    if (!this.isExpired || this.entry?.status === "cancelled") return;
    this.setEntry(undefined);
    const notice = createElement("p", "notice", "This request has expired.");
    this.#controls.replaceChildren(this.#createCancelButton("Dismiss"), notice);
  }

  /** Replaces the controls with a record of `entry`. @param {ResumeEntry | undefined} entry */
  recordEntry(entry) {
    if (this.isDelivered || !entry) return;
    this.setEntry(entry);
    this.#controls.remove();
    this.element.classList.add("sent");
    const decision = this.#classifyEntry(entry);
    if (this.#card && (decision === "Denied" || decision === "Cancelled")) {
      this.#card.fallbackState = decision.toLowerCase();
    }
  }

  #addApprovalControls() {
    const [approve, deny] = [true, false].map((isApproved) => {
      const payload = createApprovalPayload(this.interrupt, isApproved);
      const button = createButton(isApproved ? "Approve" : "Deny", () => this.#resolve(payload));
      button.value = isApproved ? "Approved" : "Denied";
      return button;
    });
    const other = createButton("Other answer", () => {
      other.remove();
      this.#addTextControls();
      this.focus();
    });
    other.className = "link";
    this.#controls.append(approve, deny, other);
  }

  #addTextControls() {
    const { responseSchema } = this.interrupt;
    Object.assign(this.#input, { rows: 1, required: true, placeholder: "Text or JSON" });
    submitOnEnter(this.#input);
    this.#input.addEventListener("input", () => {
      this.#input.setCustomValidity("");
      if (this.entry) this.#decide(undefined);
    });
    if (responseSchema) {
      this.#controls.append(createElement("pre", "schema", JSON.stringify(responseSchema)));
    }
    const submit = createElement("button", "", "Answer");
    this.#controls.append(this.#input, submit, this.#createCancelButton("Skip"));
  }

  /** @param {string} label */
  #createCancelButton(label) {
    const button = createButton(label, () => this.#decide(createCancelledEntry(this.interrupt)));
    button.value = "Cancelled";
    return button;
  }

  #submitText() {
    const { type } = this.interrupt.responseSchema ?? {};
    const payload = type === "string" ? this.#input.value : parsePayload(this.#input.value);
    const expectedType = type === "integer" ? "number" : type;
    if (typeof type !== "string" || getJsonType(payload) === expectedType)
      return this.#resolve(payload);
    this.#input.setCustomValidity(`The answer must be JSON of type ${type}.`);
    this.#input.reportValidity();
  }

  /** @param {unknown} payload */
  #resolve(payload) {
    this.#decide({ interruptId: this.interrupt.id, status: "resolved", payload });
  }

  /** @param {ResumeEntry | undefined} entry */
  #decide(entry) {
    this.setEntry(entry);
    this.#onChange();
  }

  /** @param {ResumeEntry} entry */
  #classifyEntry({ status, payload }) {
    if (status === "cancelled") return "Cancelled";
    const isPayloadOf = (/** @type {boolean} */ isApproved) =>
      JSON.stringify(payload) === JSON.stringify(createApprovalPayload(this.interrupt, isApproved));
    if (isPayloadOf(true)) return "Approved";
    return isPayloadOf(false) ? "Denied" : "Answered";
  }
}

/** @param {Interrupt} interrupt @returns {ResumeEntry} */
export function createCancelledEntry({ id }) {
  return { interruptId: id, status: "cancelled" };
}

/**
 * Returns the name and arguments of the call to run, which the a13n adapter puts in `metadata`.
 * @param {Interrupt} interrupt
 */
export function getTargetCall({ metadata }) {
  const { tool_name: name, args } = metadata ?? {};
  if (typeof name !== "string") return undefined;
  return { name, arguments: typeof args === "string" ? args : args ? JSON.stringify(args) : "" };
}

/**
 * Returns the payload of Approve or Deny, or `undefined` if `interrupt` is not a yes-or-no
 * question. The defaults are AG-UI's: `{ approved }` for a tool call, a boolean for a confirmation.
 * @param {Interrupt} interrupt
 * @param {boolean} approved
 */
function createApprovalPayload({ reason, toolCallId, responseSchema: schema }, approved) {
  if (schema?.type === "boolean") return approved;
  if (schema) {
    const requiredKeys = Array.isArray(schema.required) ? schema.required : [];
    const isApprovalSchema =
      schema.properties?.approved?.type === "boolean" &&
      requiredKeys.every((/** @type {unknown} */ key) => key === "approved");
    return isApprovalSchema ? { approved } : undefined;
  }
  if (reason === "confirmation") return approved;
  if (reason === "external" || reason === "input_required") return undefined;
  return toolCallId || reason === "approval" ? { approved } : undefined;
}

/**
 * Parses `text` as JSON, or else returns it as a string. AG-UI forbids a `null` payload.
 * @param {string} text
 */
function parsePayload(text) {
  try {
    return parseJson(text) ?? text;
  } catch {
    return text;
  }
}

/** @param {unknown} value */
function getJsonType(value) {
  if (JSON.isRawJSON(value)) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Compares two JSON texts, ignoring whitespace. @param {string} left @param {string} right */
function isSameJson(left, right) {
  return JSON.stringify(parsePayload(left)) === JSON.stringify(parsePayload(right));
}
