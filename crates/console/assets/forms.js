// Sends a form without leaving the page, so that an error or a question is shown inside it.

import { make, NO_ANSWER, parse, postTo, toast } from "./common.js";
import { closeCard, refresh, showAnswer } from "./live.js";
import { keepUnsent } from "./unsent.js";

/**
 * @param {HTMLFormElement} form
 * @param {(Node | string)[]} why
 */
function complain(form, why) {
  const notice = make("div", { className: "notice error said-here", role: "alert" }, ...why);
  form.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

/**
 * Shows the server's question inside the form, whose Replace button then sends it again. Of several files that are
 * uploaded together, each adds to the one question.
 * @param {HTMLFormElement} form
 * @param {Element} question
 */
function askBeforeReplacing(form, question) {
  const earlier = form.querySelector(".replacing");
  const button = earlier?.querySelector("button");
  if (button) {
    button.value += `\n${question.querySelector("button")?.value}`;
    earlier?.querySelector("ul")?.append(...question.querySelectorAll("li"));
    return;
  }
  question.classList.add("said-here");
  question.querySelector("a")?.addEventListener("click", (event) => {
    event.preventDefault();
    question.remove();
  });
  form.append(question);
  question.scrollIntoView({ block: "nearest" });
}

/**
 * Returns the response if the form was taken. If not, the form says why, or asks before it replaces something.
 * @param {HTMLFormElement} form
 * @param {BodyInit} body
 */
async function post(form, body) {
  const response = await postTo(form.getAttribute("action") ?? location.href, body);
  if (response?.ok) return response;
  const why = response && parse(await response.text()).querySelector(".notice.error, .replacing");
  if (why?.matches(".replacing")) {
    askBeforeReplacing(form, why);
    return null;
  }
  complain(form, why ? [...why.childNodes] : [NO_ANSWER]);
  return null;
}

/**
 * @param {HTMLFormElement} form
 * @param {FormData} all
 */
async function upload(form, all) {
  const files = /** @type {File[]} */ (all.getAll("file"));
  const askedAbout = new DataTransfer();
  const progress = form.appendChild(make("progress", { max: files.length }));
  for (const [done, file] of files.entries()) {
    all.set("file", file);
    await post(form, all);
    if (form.querySelectorAll(".replacing li").length > askedAbout.files.length) askedAbout.items.add(file);
    progress.value = done + 1;
    refresh();
  }
  progress.remove();
  /** @type {HTMLInputElement} */ (form.querySelector("[type=file]")).files = askedAbout.files;
}

/**
 * Returns whether the page is being left.
 * @param {HTMLFormElement} form
 * @param {FormData} all
 */
async function send(form, all) {
  const fields = [...all].map(([name, value]) => [name, String(value)]);
  const response = await post(form, form.enctype === "multipart/form-data" ? all : new URLSearchParams(fields));
  const card = form.closest(".questions > article");
  if (response?.headers.has("x-then") && card instanceof HTMLElement) {
    const said = { true: "You said yes.", false: "You said no." }[String(all.get("flag/answer/approve"))];
    closeCard(card, said ?? "You answered this.", "success");
    toast(form.dataset.done ?? "");
    refresh();
    return false;
  }
  keepUnsent(response ? form : null);
  const then = response?.headers.get("x-then");
  if (then) {
    sessionStorage.setItem("done", form.dataset.done ?? "");
    location.assign(then);
  } else if (response) {
    showAnswer(await response.text());
  }
  return Boolean(then);
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.getAttribute("method") !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const all = new FormData(form, event.submitter);
  for (const earlier of form.querySelectorAll(".said-here")) earlier.remove();
  const isLeaving = await (form.hasAttribute("data-upload") ? upload(form, all) : send(form, all));
  if (!isLeaving) form.ariaBusy = null;
});

// A link to a question shows the draft as the person has corrected it.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!(target instanceof HTMLFormElement && target.getAttribute("action") === "/do/create_answer_link")) return;
  for (const text of target.closest(".question")?.querySelectorAll("textarea") ?? []) {
    const key = text.name.match(/^text\/answer\/corrections\/(.*)/s)?.[1];
    if (key && text.value !== text.defaultValue) formData.set(`text/corrections/${key}`, text.value);
  }
});
