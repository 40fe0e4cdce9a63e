// The pane of raw events.

import { createElement, getElement, stickToEnd } from "./dom.js";

const MAX_ROWS = 2000;
const PREVIEW_LENGTH = 160;

const list = getElement("event-list", HTMLElement);
const counter = getElement("event-count", HTMLElement);
let count = 0;
stickToEnd(getElement("event-scroller", HTMLElement), list);

/** @param {import("./turn.js").AguiEvent} event */
export function logEvent(event) {
  const { type, ...fields } = event;
  const gist =
    fields.delta ?? fields.toolCallName ?? fields.name ?? fields.content ?? fields.outcome;
  const preview =
    JSON.stringify(gist ?? fields.messageId ?? fields.toolCallId ?? fields.runId) ?? "";
  const summary = createElement(
    "summary",
    "",
    createElement("span", "number", String(++count)),
    createElement("span", "type", type),
    createElement("span", "preview", preview.slice(0, PREVIEW_LENGTH)),
  );
  const row = createElement("details", "event", summary);
  row.dataset.family = type.split("_")[0];
  const expand = () => row.append(createElement("pre", "", JSON.stringify(event, null, 2)));
  row.addEventListener("toggle", expand, { once: true });
  list.append(row);
  if (count > MAX_ROWS) list.firstChild?.remove();
  counter.textContent = count.toLocaleString();
}
