// What the other scripts share.

const TOAST_MS = 3000;
export const NO_ANSWER = "No answer came from the server. Look whether it worked before you try again.";
export const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {string} html */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** @param {string} words */
export function toast(words) {
  const place = /** @type {HTMLElement} */ (document.getElementById("toast"));
  place.textContent = words;
  setTimeout(() => place.replaceChildren(), TOAST_MS);
}

/** @param {HTMLTimeElement} time */
function localise(time) {
  const date = new Date(time.dateTime);
  const minutes = Math.round((date.getTime() - Date.now()) / 60_000);
  const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  time.title = date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  if (Math.abs(minutes) >= 24 * 60) time.textContent = time.title;
  else if (Math.abs(minutes) >= 60) time.textContent = relative.format(Math.round(minutes / 60), "hour");
  else time.textContent = minutes === 0 ? "just now" : relative.format(minutes, "minute");
}

/** @param {ParentNode} page */
export function enhance(page) {
  page.querySelectorAll("time").forEach(localise);
  for (const hidden of page.querySelectorAll("[data-fill], [data-ticks]")) hidden.removeAttribute("hidden");
  for (const button of page.querySelectorAll("[data-copy]")) button.toggleAttribute("hidden", !navigator.clipboard);
  for (const files of page.querySelectorAll("[data-upload] [type=file]")) files.setAttribute("multiple", "");
}

/**
 * Posts a form so that the answer names the next page in `x-then`, and does not redirect. Null means that none came.
 * @param {string} address
 * @param {BodyInit} body
 */
export const postTo = (address, body) =>
  fetch(address, { method: "POST", body, headers: { "x-script": "1" } }).catch(() => null);
