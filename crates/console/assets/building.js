// What an editor's form does not need, but is better with: it changes in place, and values are picked into its texts.

import { main, make, NO_ANSWER, parse, postTo } from "./common.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} TextControl */

/** The form has been changed since it was saved. */
let isUnsaved = false;
/** Each answer is to the form as it was sent, so only the answer to the latest is shown. */
let latestRequest = 0;

/**
 * Lists the page's values in a dialog, and puts the one that is picked where the caret of `control` is.
 * @param {TextControl} control
 * @param {boolean} takesTags
 */
function pickInto(control, takesTags) {
  const list = /** @type {HTMLElement} */ (main.querySelector("#values .pickable")?.cloneNode(true));
  const search = make("input", { type: "search" });
  const close = make("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const header = make(
    "header",
    {},
    make("label", { className: "field" }, make("span", {}, "Find a value"), search),
    close,
  );
  const dialog = make("dialog", { className: "picker", ariaLabel: "Insert a value" }, header, list);
  for (const item of list.querySelectorAll("li")) {
    const text = takesTags ? `{{ ${item.dataset.expression} }}` : (item.dataset.expression ?? "");
    const pick = () => {
      dialog.close();
      control.setRangeText(text, control.selectionStart ?? 0, control.selectionEnd ?? 0, "end");
      control.focus();
      isUnsaved = true;
    };
    item.append(make("button", { type: "button", onclick: pick }, ...item.childNodes));
  }
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    for (const item of list.querySelectorAll("li")) item.hidden = !item.textContent?.toLowerCase().includes(wanted);
    for (const group of list.querySelectorAll("section")) group.hidden = !group.querySelector("li:not([hidden])");
  });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

function offerValues() {
  const values = main.querySelector("details#values");
  if (!(values instanceof HTMLElement)) return;
  values.style.display = "none";
  for (const place of main.querySelectorAll("form [data-takes]")) {
    const control = /** @type {TextControl} */ (place.querySelector("input, textarea"));
    // Until it has had the focus, a value goes at its end.
    control.setSelectionRange(control.value.length, control.value.length);
    const onclick = () => pickInto(control, place.getAttribute("data-takes") === "tag");
    place.append(make("button", { type: "button", className: "link insert", onclick }, "Insert a value"));
  }
}

/** @param {ParentNode} page */
const controlsIn = (page) => /** @type {TextControl[]} */ ([...page.querySelectorAll(".editor [name]:not(button)")]);

/**
 * Finds the control that has taken the place of `old`. Several checkboxes may share a name.
 * @param {TextControl | null} old
 */
const twinOf = (old) =>
  controlsIn(main).findLast((it) => it.name === old?.name && (it.type !== "checkbox" || it.value === old.value));

/** @param {Element} fold */
const titleOf = (fold) => fold.querySelector("summary")?.textContent;

/**
 * Shows `fresh` in place of the page, with the same folds open and the focus where it was.
 * @param {Element} fresh
 * @param {FormData} sent
 */
function show(fresh, sent) {
  const opened = new Set([...main.querySelectorAll("details[open]")].map(titleOf));
  const focused = /** @type {TextControl | null} */ (document.activeElement);
  const hasChanged = (/** @type {TextControl} */ control) =>
    control instanceof HTMLInputElement && control.type === "checkbox"
      ? control.checked !== sent.getAll(control.name).includes(control.value)
      : control.type !== "hidden" && control.value !== sent.get(control.name);
  // After a row was removed or moved, a name belongs to another control.
  const changedMeanwhile = /^(remove|up) /.test(String(sent.get("_action"))) ? [] : controlsIn(main).filter(hasChanged);
  const top = scrollY;
  main.replaceChildren(...fresh.childNodes);
  for (const fold of main.querySelectorAll("details")) fold.open ||= opened.has(titleOf(fold));
  for (const old of changedMeanwhile) {
    Object.assign(
      twinOf(old) ?? {},
      "checked" in old ? { value: old.value, checked: old.checked } : { value: old.value },
    );
  }
  offerValues();
  scrollTo(0, top);

  const news = main.querySelector(".editor [role=alert], .outcome, [data-newest] :is([type=text], select)");
  if (news instanceof HTMLElement) {
    if (news.matches("[role=alert]")) news.tabIndex = -1;
    news.focus();
    news.scrollIntoView({ block: "nearest" });
  } else {
    twinOf(focused)?.focus({ preventScroll: true });
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {Node | string} why
 */
function refuse(form, why) {
  form.querySelector("[role=alert]")?.remove();
  const notice = make("p", { className: "notice error", role: "alert" }, why);
  form.prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
}

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 */
async function sendForm(form, action) {
  const request = ++latestRequest;
  const sent = new FormData(form);
  sent.set("_action", action);
  // Other buttons name rows by their places, which the answer may change.
  if (action !== "show") form.ariaBusy = "true";
  const body = new URLSearchParams([...sent].map(([name, value]) => [name, String(value)]));
  const response = await postTo(location.href, body);
  const page = parse((await response?.text()) ?? "");
  if (request !== latestRequest) return;
  const then = response?.headers.get("x-then");
  const fresh = page.querySelector("main:has(form.editor)");
  isUnsaved = !then && !(action === "try" && response?.ok);
  if (then) {
    sessionStorage.setItem("done", form.querySelector("[data-done]")?.getAttribute("data-done") ?? "");
    location.assign(then);
  } else if (fresh) {
    show(fresh, sent);
  } else {
    form.ariaBusy = null;
    const why = page.querySelector(".notice.error")?.textContent;
    refuse(form, why ?? NO_ANSWER);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && form.matches(".editor"))) return;
  event.preventDefault();
  if (!form.ariaBusy) sendForm(form, event.submitter?.getAttribute("value") ?? "save");
});

document.addEventListener("input", ({ target }) => {
  if (!(target instanceof Element)) return;
  const form = target.closest("form.editor");
  if (!(form instanceof HTMLFormElement)) return;
  isUnsaved ||= !target.closest("#trial");
  if (target.matches("[data-refreshes] select") && !form.ariaBusy) sendForm(form, "show");
});

addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

offerValues();
const visited = new URLSearchParams(location.search).get("at");
if (visited) main.querySelector(`[data-step="${CSS.escape(visited)}"]`)?.scrollIntoView({ block: "nearest" });
