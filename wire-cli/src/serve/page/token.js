// The bearer token: read from the link or from a dialog, and kept in session storage.

import { getElement } from "./dom.js";

const TOKEN_KEY = "wire.token";

const dialog = getElement("sign-in", HTMLDialogElement);
const input = getElement("token", HTMLInputElement);

export function getAuthorizationHeaders() {
  return { authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` };
}

/** Reads the token from the URL's fragment, which no server or proxy sees, or else asks for it. */
export function loadToken() {
  const token = parseLinkToken(location.href);
  if (token) {
    history.replaceState(history.state, "", location.pathname);
    storeToken(token);
  } else if (!sessionStorage.getItem(TOKEN_KEY)) dialog.showModal();
}

/**
 * Asks for a token after HTTP 401. Resolves to false if the user closes the dialog without one.
 * @returns {Promise<boolean>}
 */
export async function replaceRejectedToken() {
  sessionStorage.removeItem(TOKEN_KEY);
  getElement("token-error", HTMLElement).hidden = false;
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string} link */
function parseLinkToken(link) {
  return new URLSearchParams(URL.parse(link)?.hash.slice(1)).get("token");
}

/** @param {string} token */
function storeToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
  input.value = "";
  dialog.close();
}

getElement("sign-in-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  storeToken(parseLinkToken(input.value) || input.value.trim());
});
