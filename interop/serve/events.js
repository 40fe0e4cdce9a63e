// AG-UI events for the page's tests.

export const SUCCESS = { type: "RUN_FINISHED" };
export const FAILURE = { type: "RUN_ERROR", message: "The agent turn failed." };

/** @param {string} messageId @param {string} delta */
export function createText(messageId, delta) {
  return [
    { type: "TEXT_MESSAGE_START", messageId },
    { type: "TEXT_MESSAGE_CONTENT", messageId, delta },
  ];
}

/** @param {string} toolCallId @param {string} toolCallName @param {object} [fields] */
export function createCall(toolCallId, toolCallName, delta = "{}", fields) {
  return [
    { type: "TOOL_CALL_START", toolCallId, toolCallName, ...fields },
    { type: "TOOL_CALL_ARGS", toolCallId, delta, ...fields },
  ];
}

/** @param {string} toolCallId @param {object} [fields] */
export function createResult(toolCallId, content = "ok", fields) {
  const messageId = `${toolCallId}:result`;
  return { type: "TOOL_CALL_RESULT", toolCallId, messageId, content, ...fields };
}

/** @param {object[]} interrupts */
export function createInterruptOutcome(...interrupts) {
  return { type: "RUN_FINISHED", outcome: { type: "interrupt", interrupts } };
}

/** @param {string} toolCallId @param {object} [fields] */
export function createApproval(toolCallId, fields) {
  return { id: toolCallId, reason: "approval", toolCallId, ...fields };
}
