// Renders one turn. Everything that the agent sent enters the page as a text node.

import { Card, ToolCard } from "./cards.js";
import { createButton, createElement } from "./dom.js";
import { createCancelledEntry, getTargetCall, InterruptForm } from "./interrupt-form.js";
import { applyPatch } from "./json.js";
import { MessageHistory, toInputMessages } from "./message-history.js";

/** @typedef {{ type: string } & Record<string, any>} AguiEvent */
/** @typedef {import("./interrupt-form.js").Interrupt} Interrupt */
/** @typedef {import("./message-history.js").Message} Message */
/** @typedef {import("./storage.js").TurnRecord} TurnRecord */
/** @typedef {Pick<TurnRecord, "prompt" | "resume" | "isRetry">} TurnRequest */

/**
 * What a turn passes on to the next one.
 * @typedef {object} Context
 * @property {Message[]} messages
 * @property {unknown} [state]
 * @property {InterruptForm[]} forms The interrupts that the next `resume` must cover.
 * @property {Card[]} cards The calls and subagents that the next run may complete.
 */

/**
 * @typedef {object} Callbacks
 * @property {(request: TurnRequest) => void} send Starts the next turn.
 * @property {() => void} save Stores the turn's record.
 */

const USAGE_LABELS = {
  inputTokens: "in",
  cachedInputTokens: "cached",
  outputTokens: "out",
  reasoningTokens: "reasoning",
};

export class Turn {
  element = createElement("article", "turn running");
  #reply = createElement("div", "reply");
  #pendingNotice = createElement("p", "notice pending");
  /** @type {Map<string, { text: HTMLElement, card?: Card, isRoot: boolean }>} */
  #texts = new Map();
  /** @type {Map<string, Card>} */
  #subagents = new Map();
  /** The cards that this turn created, in order. @type {Card[]} */
  #cards = [];
  /** The context at the start of the run, including the prompt. @type {Context} */
  #start;
  /** @type {InterruptForm[]} */
  #openForms;
  /** @type {Card[]} */
  #openCards;
  /** The tool cards of `#start.cards` and `#cards`, by call id. */
  #toolCards;
  #history;
  #state;
  #record;
  #callbacks;

  /** @param {TurnRecord} record @param {Turn | undefined} previous @param {Callbacks} callbacks */
  constructor(record, previous, callbacks) {
    const { runId, prompt, resume, isRetry } = record;
    this.#record = record;
    this.#callbacks = callbacks;
    this.element.append(this.#reply);
    if (previous && isRetry) {
      this.#start = previous.#start;
      previous.element.classList.add("retried");
    } else {
      this.#start = previous ? previous.#getContext() : { messages: [], forms: [], cards: [] };
      if (prompt) {
        this.#start.messages.push({ id: `${runId}:prompt`, role: "user", content: prompt });
        this.element.prepend(createElement("p", "prompt", prompt));
      }
    }
    this.#history = new MessageHistory(this.#start.messages);
    this.#state = this.#start.state;
    this.#openForms = this.#start.forms;
    this.#openCards = this.#start.cards;
    this.#toolCards = groupToolCards(this.#start.cards);
    for (const form of this.#start.forms) {
      form.recordEntry(resume?.find(({ interruptId }) => interruptId === form.interrupt.id));
    }
    if (prompt) finalizeCards(this.#start.cards);
  }

  /** Returns the `messages`, `state` and `resume` of this turn's run input. */
  createInput() {
    const { messages, state, cards } = this.#start;
    const rootCalls = cards
      .filter((card) => card instanceof ToolCard)
      .filter((card) => !card.subagentRunId);
    const resumedCallIds = this.#record.prompt ? [] : rootCalls.map(({ callId }) => callId);
    const resume = this.#record.resume?.length ? this.#record.resume : undefined;
    return { messages: toInputMessages(messages, resumedCallIds), state, resume };
  }

  /** Returns the `resume` that cancels every open interrupt. */
  createCancelledEntries() {
    return this.#openForms.map(({ interrupt }) => createCancelledEntry(interrupt));
  }

  /** @param {AguiEvent} event */
  applyEvent(event) {
    if (event.type === "MESSAGES_SNAPSHOT") this.#showSnapshot(event.messages);
    if (!event.subagentRunId) this.#history.applyEvent(event);
    const message = this.#texts.get(event.messageId);
    const subagent = this.#subagents.get(event.subagentRunId);
    switch (event.type) {
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START":
        if (!message) this.#addText(event);
        break;
      case "TEXT_MESSAGE_CONTENT":
      case "REASONING_MESSAGE_CONTENT":
        message?.text.append(event.delta);
        break;
      case "REASONING_MESSAGE_END":
        if (!message?.card) break;
        // Redacted reasoning has no text.
        message.card.element.hidden = !message.text.textContent;
        message.card.state = "done";
        break;
      case "TOOL_CALL_START":
        this.#openToolCard(event.toolCallId, event.toolCallName, event.subagentRunId);
        break;
      case "TOOL_CALL_ARGS":
        this.#findToolCard(event.toolCallId, event.subagentRunId)?.appendArguments(event.delta);
        break;
      case "TOOL_CALL_RESULT":
        this.#showResult(event);
        break;
      case "CUSTOM":
        if (event.name !== "axio.ToolOutputDelta") break;
        this.#findToolCard(event.value.tool_use_id)?.appendOutput(event.value.delta);
        break;
      case "STATE_SNAPSHOT":
        this.#state = event.snapshot;
        break;
      case "STATE_DELTA":
        this.#patchState(event.delta);
        break;
      case "SUBAGENT_STARTED":
        this.#addSubagent(event);
        break;
      case "SUBAGENT_FINISHED":
        if (subagent) subagent.state = event.outcome?.type === "suspended" ? "waiting" : "done";
        break;
      case "SUBAGENT_ERROR":
        subagent?.body.append(createElement("p", "notice", event.message));
        if (subagent) subagent.state = "failed";
        break;
      case "RUN_FINISHED":
        this.#showOutcome(event);
        break;
      case "RUN_ERROR":
        this.showError(event.message, event.code);
        this.#showUsage(event.usage);
    }
  }

  /**
   * Ends the turn with an error and a button that repeats its run input.
   * @param {string} message
   * @param {string} [code]
   */
  showError(message, code = "") {
    const { prompt, resume } = this.#record;
    const reason = createElement("p", "", message, " ", createElement("code", "", code));
    const retry = createButton("Try again", () => {
      const isExpired =
        !prompt && this.#start.forms.some((it) => it.isExpired && it.entry?.status === "resolved");
      if (isExpired) retry.replaceWith("The request has expired. Send a new prompt.");
      else this.#callbacks.send({ prompt, resume, isRetry: true });
    });
    const error = createElement("div", "error", reason, retry);
    error.role = "alert";
    this.#reply.append(error);
    this.#endRun("stopped");
  }

  /** @returns {Context} */
  #getContext() {
    const messages = [...this.#history.messages];
    return { messages, state: this.#state, forms: this.#openForms, cards: this.#openCards };
  }

  /** @param {string} [subagentRunId] */
  #getContainer(subagentRunId = "") {
    return this.#subagents.get(subagentRunId)?.body ?? this.#reply;
  }

  /** @template {Card} T @param {T} card @param {string} [subagentRunId] */
  #addCard(card, subagentRunId) {
    this.#getContainer(subagentRunId).append(card.element);
    this.#cards.push(card);
    return card;
  }

  /** @param {string} text */
  #addNotice(text) {
    this.#reply.append(createElement("p", "notice", text));
  }

  /** @param {Record<string, any>} event */
  #addText({ type, messageId, subagentRunId, metadata }) {
    const text = createElement("p", metadata?.["wire.refusal"] ? "text refusal" : "text");
    text.dir = "auto";
    const isReasoning = type === "REASONING_MESSAGE_START";
    const card = isReasoning
      ? this.#addCard(new Card("reasoning", "Reasoning"), subagentRunId)
      : undefined;
    (card?.body ?? this.#getContainer(subagentRunId)).append(text);
    this.#texts.set(messageId, { text, card, isRoot: !subagentRunId });
    return text;
  }

  /** @param {AguiEvent} event */
  #addSubagent({ subagentRunId, name, description, parentSubagentRunId }) {
    const card = this.#addCard(new Card("subagent", "Subagent", name), parentSubagentRunId);
    card.fallbackState = "suspended";
    if (description) card.body.append(createElement("p", "notice", description));
    this.#subagents.set(subagentRunId, card);
  }

  /**
   * Call ids can repeat, so this returns the latest card, and prefers one of the same agent.
   * @param {string} callId
   * @param {string} [subagentRunId]
   */
  #findToolCard(callId, subagentRunId) {
    const cards = this.#toolCards.get(callId);
    return cards?.findLast((card) => card.subagentRunId === subagentRunId) ?? cards?.at(-1);
  }

  /**
   * Returns this turn's card for a call that has no result, and creates it if necessary.
   * @param {string} callId
   * @param {string} name
   * @param {string} [subagentRunId]
   * @param {string} [initialArguments] The arguments of a new card.
   */
  #openToolCard(callId, name, subagentRunId, initialArguments = "") {
    const existing = this.#findToolCard(callId, subagentRunId);
    if (existing && !existing.hasResult && existing.subagentRunId === subagentRunId) {
      if (this.#cards.includes(existing)) return existing;
      if (existing.state === "waiting") existing.state = "continued below";
    }
    const card = this.#addCard(new ToolCard(callId, name, subagentRunId), subagentRunId);
    this.#toolCards.getOrInsert(callId, []).push(card);
    if (initialArguments) card.appendArguments(initialArguments);
    return card;
  }

  /** @param {AguiEvent} event */
  #showResult(event) {
    const card = this.#findToolCard(event.toolCallId, event.subagentRunId);
    if (!card?.hasResult) return card?.showResult(event);
    // The result of a failed attempt stays on its card, since that call did run.
    const newCard = this.#openToolCard(card.callId, card.name, card.subagentRunId, card.arguments);
    newCard.fallbackState = card.fallbackState;
    newCard.showResult(event);
  }

  /**
   * Updates this turn's text and calls to match a snapshot, as after a retried model response.
   * @param {Message[]} snapshot
   */
  #showSnapshot(snapshot) {
    const messages = snapshot.filter((it) => it.role === "assistant" && !it.subagentRunId);
    const messageIds = new Set(snapshot.map(({ id }) => id));
    const earlierIds = new Set(this.#start.messages.map(({ id }) => id));
    const callIds = new Set(messages.flatMap((it) => it.toolCalls ?? []).map(({ id }) => id));
    for (const [id, { text, card, isRoot }] of this.#texts) {
      if (!isRoot || card || messageIds.has(id)) continue;
      text.remove();
      this.#texts.delete(id);
    }
    for (const { id, content } of messages.filter(({ id }) => !earlierIds.has(id))) {
      (this.#texts.get(id)?.text ?? this.#addText({ messageId: id })).textContent = content ?? "";
    }
    this.#cards = this.#cards.filter((card) => {
      const isPendingCall = card instanceof ToolCard && !card.subagentRunId && !card.hasResult;
      const isDiscarded = isPendingCall && !callIds.has(card.callId);
      if (isDiscarded) card.element.remove();
      return !isDiscarded;
    });
    this.#toolCards = groupToolCards([...this.#start.cards, ...this.#cards]);
  }

  /** @param {Parameters<typeof applyPatch>[1]} patch */
  #patchState(patch) {
    try {
      this.#state = applyPatch(this.#state ?? {}, patch);
    } catch (error) {
      this.#addNotice(`A state delta was not applied. ${error}`);
    }
  }

  /** @param {AguiEvent} event */
  #showOutcome({ outcome, result, usage, metadata }) {
    const stopReason = metadata?.["wire.stopReason"];
    if (typeof result === "string") {
      // A text result repeats the reply, if there is one.
      if (!this.#texts.size) this.#addText({ messageId: "result" }).append(result);
    } else if (result !== undefined) {
      this.#reply.append(createElement("pre", "result", JSON.stringify(result, null, 2)));
    }
    if (outcome?.type === "cancelled") {
      this.#addNotice("Stopped.");
      this.#endRun("stopped");
    } else {
      if (stopReason && stopReason !== "end_turn") this.#addNotice(`Stop reason: ${stopReason}`);
      /** @type {Interrupt[]} */
      const interrupts = outcome?.interrupts ?? [];
      this.#openForms = interrupts.map((interrupt) => this.#addForm(interrupt));
      this.#endRun(interrupts.length ? "waiting" : "no result");
      const cards = [...this.#start.cards, ...this.#cards];
      this.#openCards = cards.filter(({ state }) => state === "waiting");
      if (interrupts.length) this.#reply.append(this.#pendingNotice);
      this.#updatePendingForms();
    }
    this.#showUsage(usage);
  }

  /**
   * Puts the form for `interrupt` on its call's card. A call of an earlier turn gets a new card
   * in this one, so that no open form is above the turn that the user is reading.
   * @param {Interrupt} interrupt
   */
  #addForm(interrupt) {
    const { id, toolCallId, subagentRunId } = interrupt;
    const found = this.#findToolCard(toolCallId, subagentRunId);
    const isInThisTurn = found && this.#cards.includes(found);
    const pendingCard = found?.hasResult ? undefined : found;
    const call = pendingCard ?? getTargetCall(interrupt);
    const owner = pendingCard ? pendingCard.subagentRunId : subagentRunId;
    const card = call
      ? this.#openToolCard(toolCallId ?? id, call.name, owner, call.arguments)
      : isInThisTurn
        ? found
        : undefined;

    const form = new InterruptForm(interrupt, card, () => this.#handleDecision(form));
    form.setEntry(this.#record.decisions?.find(({ interruptId }) => interruptId === id));
    if (card) card.addForm(form.element);
    else this.#getContainer(subagentRunId).append(form.element);
    for (const details of this.element.querySelectorAll("details")) {
      if (details.contains(form.element)) details.open = true;
    }
    return form;
  }

  /** Sends the decisions if every interrupt has one. @param {InterruptForm} changedForm */
  #handleDecision(changedForm) {
    const [nextForm] = this.#updatePendingForms();
    const decisions = this.#openForms.flatMap(({ entry }) => entry ?? []);
    this.#record.decisions = decisions;
    this.#callbacks.save();
    if (!nextForm) {
      // The request may wait for this run's stream to close; no decision can change meanwhile.
      for (const form of this.#openForms) form.recordEntry(form.entry);
      this.#callbacks.send({ resume: decisions });
    } else if (changedForm.entry || changedForm.isExpired) nextForm.focus();
  }

  /** Counts the forms that have no decision, and returns them in document order. */
  #updatePendingForms() {
    for (const form of this.#openForms) form.checkExpiry();
    const elements = [...this.element.querySelectorAll("form")];
    const pendingForms = this.#openForms
      .filter(({ entry }) => !entry)
      .toSorted((left, right) => elements.indexOf(left.element) - elements.indexOf(right.element));
    const total = this.#openForms.length;
    this.#pendingNotice.textContent =
      total === 1
        ? "A new prompt cancels this request."
        : `${total - pendingForms.length} of ${total} decided. Nothing is sent until all are, ` +
          "and a new prompt cancels them all.";
    return pendingForms;
  }

  /** @param {string} state The new state of the cards that are still running. */
  #endRun(state) {
    this.element.classList.remove("running");
    for (const card of this.#cards) {
      if (card.state === "running") card.state = state;
    }
    if (!this.#record.isRejected) this.#start.forms.forEach((form) => (form.isDelivered = true));
    // An approved call can stay pending while the run waits on another interrupt.
    const isInterrupted = state === "waiting";
    finalizeCards(
      this.#start.cards.filter((it) => !isInterrupted || it.fallbackState !== "no result"),
    );
  }

  /** @param {Record<string, any>[]} [usage] */
  #showUsage(usage = []) {
    for (const entry of usage) {
      const counts = Object.entries(USAGE_LABELS)
        .filter(([key]) => typeof entry[key] === "number")
        .map(([key, label]) =>
          createElement(
            "span",
            "",
            createElement("b", "", entry[key].toLocaleString()),
            ` ${label}`,
          ),
        );
      const source = [entry.provider, entry.model].filter(Boolean).join(" ") || "Tokens";
      this.#reply.append(createElement("p", "usage", createElement("span", "", source), ...counts));
    }
  }
}

/** @param {Card[]} cards */
function groupToolCards(cards) {
  const toolCards = cards.filter((card) => card instanceof ToolCard);
  return Map.groupBy(toolCards, ({ callId }) => callId);
}

/** Moves each card that has no result to its fallback state. @param {Card[]} cards */
function finalizeCards(cards) {
  for (const card of cards) {
    if (card.state === "waiting" || card.state === "no result") card.state = card.fallbackState;
  }
}
