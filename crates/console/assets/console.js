// What the pages do not need, but are better with. This has the small conveniences, and starts the rest.

import { enhance, main, parse, toast } from "./common.js";
import "./forms.js";
import { follow, showEndOfChat } from "./live.js";
import { restoreUnsent } from "./unsent.js";

/**
 * Fills a shortened control from the page that lists all its choices, and keeps what is picked.
 * @param {HTMLAnchorElement} link
 */
async function listAll(link) {
  const shortened = /** @type {HTMLElement} */ (link.closest(".shortened"));
  const response = await fetch(link.href).catch(() => null);
  const all = response && parse(await response.text()).getElementById(shortened.id);
  const fresh = all?.querySelector("select, .checks");
  const shown = shortened.querySelector("select, .checks");
  if (!fresh || !shown) return toast("The list did not load. Try again.");
  const picked = new Set([...shown.querySelectorAll(":checked")].map((choice) => choice.getAttribute("value")));
  shown.replaceChildren(...fresh.children);
  for (const option of shown.querySelectorAll("option")) option.selected = picked.has(option.value);
  for (const box of shown.querySelectorAll("input")) box.checked = picked.has(box.value);
  link.parentElement?.remove();
  /** @type {HTMLElement | null} */ (shortened.querySelector("select, [type=checkbox]"))?.focus();
}

/**
 * @param {string} selector
 * @param {(clicked: Element, event: Event) => void} act
 */
function onClick(selector, act) {
  document.addEventListener("click", (event) => {
    const clicked = event.target instanceof Element && event.target.closest(selector);
    if (clicked) act(clicked, event);
  });
}

onClick("a[data-all]", (link, event) => {
  event.preventDefault();
  listAll(/** @type {HTMLAnchorElement} */ (link));
});

onClick('.graph a[href^="#"]', (step) => {
  const id = decodeURIComponent(step.getAttribute("href")?.slice(1) ?? "");
  document.getElementById(id)?.setAttribute("open", "");
});

onClick("[data-ticks]", (button) => {
  const boxes = [...(button.closest("fieldset")?.querySelectorAll("input") ?? [])];
  const areAllTicked = boxes.every((box) => box.checked);
  for (const box of boxes) box.checked = !areAllTicked;
});

onClick("[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "");
  toast("Copied");
});

document.addEventListener("change", async ({ target }) => {
  const area =
    target instanceof HTMLInputElement && target.closest("[data-fill]")?.parentElement?.querySelector("textarea");
  if (area) area.value = (await target.files?.[0]?.text()) ?? "";
});

document.addEventListener("keydown", (event) => {
  const { target, key, shiftKey, isComposing } = event;
  if (!(target instanceof HTMLTextAreaElement && target.hasAttribute("data-sends"))) return;
  if (key !== "Enter" || shiftKey || isComposing) return;
  event.preventDefault();
  target.form?.requestSubmit();
});

// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is missing on plain HTTP
document.cookie = `synapse_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; Path=/; Max-Age=31536000; SameSite=Lax`;
enhance(main);
follow();
if (main.querySelector(".chat")) showEndOfChat();
for (const graph of main.querySelectorAll(".graph")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
for (const current of document.querySelectorAll("nav [aria-current]")) {
  current.parentElement?.scrollTo({ left: /** @type {HTMLElement} */ (current).offsetLeft - 80 });
}
toast(sessionStorage.getItem("done") ?? "");
sessionStorage.removeItem("done");
restoreUnsent();
