/**
 * Creates an element. A string among `children` becomes a text node, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Returns an element of index.html.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function getElement(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page has no ${type.name} #${id}`);
}

/** @param {string} label @param {() => void} onClick */
export function createButton(label, onClick) {
  const button = createElement("button", "", label);
  button.type = "button";
  onSingleClick(button, onClick);
  return button;
}

/**
 * Ignores the second click of a double click, which may have been aimed at the button that
 * `button` has just replaced.
 * @param {HTMLElement} button
 * @param {() => void} listener
 */
export function onSingleClick(button, listener) {
  button.addEventListener("click", ({ detail }) => detail > 1 || listener());
}

/** Enter submits the form of `textarea`; Shift+Enter inserts a newline. @param {HTMLTextAreaElement} textarea */
export function submitOnEnter(textarea) {
  textarea.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    textarea.form?.requestSubmit();
  });
}

/**
 * Replaces bidirectional control characters with JSON escapes, since they could display a call's
 * arguments in another order than the tool reads them.
 * @param {string} text
 */
export function escapeBidiControls(text) {
  return text.replace(/\p{Bidi_Control}/gu, (control) => {
    return `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/**
 * Keeps `scroller` at its end while `content` grows, unless the user has scrolled up or
 * opened something.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 */
export function stickToEnd(scroller, content) {
  let stuck = true;
  let top = 0;
  scroller.addEventListener("scroll", () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    stuck = atEnd || (stuck && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  });
  scroller.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("summary")) stuck = false;
  });
  const scroll = () => stuck && scroller.scrollTo(0, scroller.scrollHeight);
  new ResizeObserver(scroll).observe(content);
  new MutationObserver(() => requestAnimationFrame(scroll)).observe(content, { childList: true });
}
