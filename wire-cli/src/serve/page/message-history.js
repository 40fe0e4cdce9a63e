// The messages of a thread, as the next run input sends them.

import { parseJson } from "./json.js";

/** @typedef {import("./turn.js").AguiEvent} AguiEvent */
/** @typedef {{ id: string, function: { name: string, arguments: string } } & Record<string, any>} ToolCall */
/** @typedef {{ id: string, role: string, toolCalls?: ToolCall[] } & Record<string, any>} Message */

/** The messages up to the end of one run. The messages of earlier runs are never mutated. */
export class MessageHistory {
  /** The messages that this run created, by id. @type {Map<string, Message>} */
  #runMessages = new Map();
  /** The calls that this run started and that have no result, by id. @type {Map<string, ToolCall>} */
  #pendingCalls = new Map();
  /** The message that receives a call without `parentMessageId`. @type {Message | undefined} */
  #currentResponse;

  /** @param {Message[]} earlierMessages */
  constructor(earlierMessages) {
    this.messages = [...earlierMessages];
  }

  /** @param {AguiEvent} event An event of the root agent. */
  applyEvent(event) {
    const message = this.#runMessages.get(event.messageId);
    const call = this.#pendingCalls.get(event.toolCallId);
    switch (event.type) {
      case "TEXT_MESSAGE_START":
        this.#currentResponse = this.#openMessage(event.messageId, event.role ?? "assistant");
        this.#currentResponse.content ??= "";
        break;
      case "REASONING_MESSAGE_START":
        this.#openMessage(event.messageId, "reasoning").content ??= "";
        break;
      case "TEXT_MESSAGE_CONTENT":
      case "REASONING_MESSAGE_CONTENT":
        if (message) message.content += event.delta;
        break;
      case "REASONING_ENCRYPTED_VALUE": {
        const entities = event.subtype === "tool-call" ? this.#pendingCalls : this.#runMessages;
        const entity = entities.get(event.entityId);
        if (entity) entity.encryptedValue = event.encryptedValue;
        break;
      }
      case "TOOL_CALL_START":
        if (!call) this.#addCall(event);
        break;
      case "TOOL_CALL_ARGS":
        if (call) call.function.arguments += event.delta;
        break;
      case "TOOL_CALL_RESULT":
        this.#addResult(event);
        break;
      case "MESSAGES_SNAPSHOT":
        // A copy, since later deltas mutate messages; `structuredClone` loses raw JSON values.
        this.#applySnapshot(parseJson(JSON.stringify(event.messages)));
    }
  }

  /** @param {string} id @param {string} role */
  #openMessage(id, role) {
    return this.#runMessages.getOrInsertComputed(id, () => {
      const message = { id, role };
      this.messages.push(message);
      return message;
    });
  }

  /** @param {AguiEvent} event */
  #addCall({ toolCallId: id, toolCallName: name, parentMessageId }) {
    if (parentMessageId || this.#currentResponse?.role !== "assistant") {
      const messageId = parentMessageId ?? this.#createUniqueId(`${id}:call`);
      this.#currentResponse = this.#openMessage(messageId, "assistant");
    }
    const call = { id, type: "function", function: { name, arguments: "" } };
    (this.#currentResponse.toolCalls ??= []).push(call);
    this.#pendingCalls.set(id, call);
  }

  /** @param {AguiEvent} event */
  #addResult({ messageId, toolCallId, content }) {
    this.messages.push({ id: this.#createUniqueId(messageId), role: "tool", toolCallId, content });
    this.#pendingCalls.delete(toolCallId);
    this.#currentResponse = undefined;
  }

  /**
   * Some models repeat their call ids, and so the message ids that derive from them.
   * @param {string} id
   */
  #createUniqueId(id) {
    return this.messages.some((message) => message.id === id)
      ? `${id}:${this.messages.length}`
      : id;
  }

  /**
   * Known messages keep their position, new ones are appended, and omitted ones are deleted.
   * Reasoning is kept if `snapshot` has none, since not every producer tracks it.
   * @param {Message[]} snapshot
   */
  #applySnapshot(snapshot) {
    const rootMessages = snapshot.filter((it) => !it.subagentRunId && it.role !== "activity");
    const messagesById = new Map(rootMessages.map((message) => [message.id, message]));
    const hasReasoning = rootMessages.some(({ role }) => role === "reasoning");
    const retained = this.messages.flatMap(
      (old) => messagesById.get(old.id) ?? (old.role === "reasoning" && !hasReasoning ? old : []),
    );
    this.messages = [...new Set([...retained, ...rootMessages])];
    this.#runMessages = messagesById;
    const calls = rootMessages.flatMap(({ toolCalls }) => toolCalls ?? []);
    const pendingCalls = calls.filter(({ id }) => this.#pendingCalls.has(id));
    this.#pendingCalls = new Map(pendingCalls.map((call) => [call.id, call]));
    this.#currentResponse = undefined;
  }
}

/**
 * Returns `messages` in the form that model providers accept: each tool result directly follows
 * the message with its call, and a call without a result is omitted unless it is being resumed.
 * @param {Message[]} messages
 * @param {string[]} resumedCallIds
 * @returns {Message[]}
 */
export function toInputMessages(messages, resumedCallIds) {
  /** @type {Map<string, ToolCall>} */
  const latestCalls = new Map();
  /** @type {Map<ToolCall | undefined, Message>} */
  const results = new Map();
  for (const message of messages) {
    for (const call of message.toolCalls ?? []) latestCalls.set(call.id, call);
    if (message.role === "tool") results.set(latestCalls.get(message.toolCallId), message);
  }
  const resumedCalls = new Set(resumedCallIds.map((id) => latestCalls.get(id)));
  return messages.flatMap(({ toolCalls = [], ...message }) => {
    const calls = toolCalls.filter((call) => results.has(call) || resumedCalls.has(call));
    if (calls.length) {
      return [
        { ...message, toolCalls: calls },
        ...calls.flatMap((call) => results.get(call) ?? []),
      ];
    }
    const isEmpty = message.role === "assistant" && !message.content;
    return isEmpty || message.role === "tool" ? [] : [message];
  });
}
