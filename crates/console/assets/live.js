// Keeps a page up to date. It is loaded again, and merged into what is shown.

import { enhance, main, make, parse } from "./common.js";
import { keepUnsent, restoreUnsent } from "./unsent.js";

const POLL_MS = 4000;
const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));

/** @type {EventSource | undefined} */
let following;
/** What is shown was the answer to a form, and has no address to load again. */
let isDetached = false;
/** A browser breaks off the requests of a page that it leaves. */
let isLeft = false;
let refreshing = Promise.resolve();
let isRefreshQueued = false;

/**
 * Leaves a question's card in its place and at its size, so that no other card's button slides under the pointer.
 * @param {HTMLElement} card
 * @param {string} words
 * @param {"success" | "warning"} tone
 */
export function closeCard(card, words, tone) {
  const note = make("p", { className: `notice ${tone}`, role: "status" }, words);
  card.style.minHeight = `${card.getBoundingClientRect().height}px`;
  card.classList.replace("question", "closed");
  // If someone is still at work in the form, their next keys must reach it, and not the next card's form.
  const buttons = card.querySelector("form:focus-within:not([aria-busy]) .buttons");
  if (buttons) return buttons.append(note);
  const hadTheKeyboard = card.querySelector(":focus-visible");
  for (const part of card.querySelectorAll("form, .aside")) part.remove();
  card.append(note);
  if (!hadTheKeyboard) return;
  card.tabIndex = -1;
  card.focus({ preventScroll: true });
}

/**
 * Changes `fresh` so that the cards which are shown keep their order, with new ones after them. A question that is no
 * longer open keeps its place too, for as long as the pointer or the focus is on any card.
 * @param {Element} fresh
 */
function keepCardsInPlace(fresh) {
  const isInUse = main.querySelector(":is(.question, .closed):is(:hover, :focus-within)");
  const mayAsk = fresh.querySelector(".question, [data-poll], [data-follow]");
  const open = new Map([...fresh.querySelectorAll(".question")].map((card) => [card.id, card]));
  const shown = /** @type {NodeListOf<HTMLElement>} */ (main.querySelectorAll(".question, .closed"));
  const cards = [];
  for (const card of shown) {
    const isBeingAnswered = card.querySelector("[aria-busy]");
    if (!open.has(card.id) && !isBeingAnswered) {
      if (!isInUse || !mayAsk) continue;
      if (card.matches(".question")) closeCard(card, "This was closed meanwhile, and needs no answer.", "warning");
    }
    cards.push(open.get(card.id) ?? card.cloneNode(true));
    open.delete(card.id);
  }
  const list = [...fresh.querySelectorAll(".questions")].at(-1);
  if (cards.length > 0) list?.replaceChildren(...cards, ...open.values());
}

/**
 * What makes a node the same one from one load to the next. A form that would send something else is another form,
 * so it inherits neither the focus nor what was typed.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  if (!(node instanceof HTMLFormElement)) return `${node.nodeName}#${node.id}`;
  const given = [...node.querySelectorAll("[type=hidden]")].map((field) => field.outerHTML);
  return `${node.getAttribute("action")} ${given}`;
}

/**
 * Makes `old` like `fresh`, and keeps what the person has typed, opened or been told.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  if (old.matches("form, .closed")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unused = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const wanted = identity(child);
    const at = unused.findIndex((other) => identity(other) === wanted);
    const twin = at < 0 ? undefined : unused.splice(at, 1)[0];
    if (twin instanceof Element && child instanceof Element) morph(twin, child);
    else if (twin && twin.nodeValue !== child.nodeValue) twin.nodeValue = child.nodeValue;
    return twin ?? child;
  });
  for (const gone of unused) gone.remove();
  for (const [at, child] of children.entries()) {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  }
}

/**
 * Says that the page no longer shows how things stand. The note floats, so that it moves no button.
 * @param {Response | null} response
 */
function showAsStale(response) {
  const isSignedOut = Boolean(response?.redirected);
  const link = make("a", { href: isSignedOut ? response?.url : location.href });
  link.append(isSignedOut ? "Sign in" : "Load it again");
  const words = `${isSignedOut ? "You are signed out" : "Loading failed"}, so this page is out of date. `;
  if (!stale.textContent?.startsWith(words)) stale.replaceChildren(words, link);
  document.title = "Out of date · Synapse";
}

async function load() {
  isRefreshQueued = false;
  const response = await fetch(location.href).catch(() => null);
  const page = parse((await response?.text()) ?? "");
  const fresh = page.querySelector("main");
  if (isDetached || isLeft) return;
  if (!response?.ok || response.redirected || !fresh) return showAsStale(response);
  // After a new sign-in, every form is replaced.
  const wasStale = stale.hasChildNodes();
  if (wasStale) keepUnsent(null);
  stale.replaceChildren();
  const wasAtTheEnd = innerHeight + scrollY > document.body.scrollHeight - 120;
  const height = main.offsetHeight;
  enhance(fresh);
  keepCardsInPlace(fresh);
  morph(main, fresh);
  if (wasStale) restoreUnsent();
  document.title = page.title;
  // Scrolling would bring the next question's buttons to where the pointer is.
  const isAtACard = main.querySelector(":is(.question, .closed):hover");
  if (wasAtTheEnd && main.offsetHeight !== height && !isAtACard && main.querySelector(".chat")) showEndOfChat();
  follow();
}

/** One at a time, and at most one more waiting. */
export function refresh() {
  if (isRefreshQueued) return;
  isRefreshQueued = true;
  refreshing = refreshing.then(load).catch(() => {});
}

export function follow() {
  const address = document.hidden ? null : main.querySelector("[data-follow]")?.getAttribute("data-follow");
  if (address && following?.url.endsWith(address)) return;
  following?.close();
  following = address ? new EventSource(address) : undefined;
  following?.addEventListener("message", refresh);
}

export function showEndOfChat() {
  const turn = main.querySelector(".turn:has(+ :not(.turn))");
  const last = turn?.querySelector(".question:last-child") ?? turn?.lastElementChild;
  last?.scrollIntoView({ block: last.matches(".question") ? "start" : "center" });
  /** @type {HTMLElement | null} */ (main.querySelector("[data-sends]"))?.focus({ preventScroll: true });
}

/**
 * Shows the page that answered a form, in place of this one.
 * @param {string} html
 */
export function showAnswer(html) {
  isDetached = true;
  main.replaceChildren(...(parse(html).querySelector("main")?.childNodes ?? []));
  enhance(main);
  main.focus();
  scrollTo(0, 0);
}

addEventListener("pageshow", () => {
  isLeft = false;
});
addEventListener("pagehide", () => {
  isLeft = true;
});
document.addEventListener("visibilitychange", follow);
setInterval(() => {
  if (!document.hidden && main.querySelector("[data-poll]")) refresh();
}, POLL_MS);
