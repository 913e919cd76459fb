// Keeps what was typed and not sent, for when the page is loaded again.

import { main, toast } from "./common.js";

/** A longer text came from a file, and might not fit the browser's storage. */
const MOST_CHARS_KEPT = 500_000;

/** The controls that hold text, each under a name that it has again when the page is loaded again. */
function typedIn() {
  const all = main.querySelectorAll(
    ":is(textarea, input):not([type=hidden], [type=password], [type=file], [type=checkbox], .editor *, [data-secret] *)",
  );
  return /** @type {HTMLInputElement[]} */ ([...all]).map((control) => {
    // A question is the same on every page that shows it.
    const page = control.closest(".question[id]") ? "" : location.href;
    const place = [page, control.closest("[id]")?.id, control.form?.getAttribute("action"), control.name];
    return { control, name: place.join(" ") };
  });
}

/**
 * @param {Element | null} sent
 * @param {string} within
 */
export function keepUnsent(sent, within = "main") {
  for (const { control, name } of typedIn()) {
    if (!control.closest(within)) continue;
    const isWorthKeeping = control.value !== control.defaultValue && control.value.length <= MOST_CHARS_KEPT;
    if (control.form === sent || !isWorthKeeping) sessionStorage.removeItem(name);
    else sessionStorage.setItem(name, control.value);
  }
}

export function restoreUnsent() {
  for (const { control, name } of typedIn()) {
    const kept = sessionStorage.getItem(name);
    if (kept === null) continue;
    sessionStorage.removeItem(name);
    if (kept === control.value) continue;
    control.value = kept;
    toast("What you had typed is back, and not yet saved");
  }
}

addEventListener("pagehide", () => keepUnsent(main.querySelector("form[aria-busy]"), ".question, .composer"));
