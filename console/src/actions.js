// Buttons that change something: at once, or after a dialog.

import { html } from "./dom.js";
import { counted, messageOf } from "./format.js";
import { form } from "./forms.js";
import { refresh } from "./router.js";
import { callout, note } from "./widgets.js";

const NOTICE_MS = 6000;

/** @param {string} text */
function announce(text) {
  const notice = html("p", {}, text);
  document.getElementById("notice")?.replaceChildren(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

/**
 * @param {string} title
 * @param {Child} content
 */
function openDialog(title, content) {
  const dialog = html(
    "dialog",
    { "aria-label": title },
    html("div", { class: "stack" }, html("h2", {}, title), content),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} label */
const closeButton = (label) =>
  html("button", { type: "button", click: (event) => event.target.closest("dialog").close() }, label);

/** @param {unknown} error */
const showFailure = (error) =>
  openDialog("That did not work", [
    callout("bad", messageOf(error)),
    html("div", { class: "row end" }, closeButton("Close")),
  ]);

/**
 * What an action gives back: a sentence to announce over the redrawn page, or the next thing to show.
 * @typedef {string | (() => unknown)} Outcome
 */

/** @param {Outcome} outcome */
async function conclude(outcome) {
  if (typeof outcome === "function") return outcome();
  await refresh();
  announce(outcome);
}

/**
 * Ignores presses while it works, so that a double click acts once.
 * @param {HTMLElement} button
 * @param {() => Promise<unknown>} work
 */
async function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await work().finally(() => (button.ariaDisabled = null));
}

/**
 * @param {string} label
 * @param {() => Promise<Outcome>} act
 * @param {"primary"} [look]
 */
export function actionButton(label, act, look) {
  const button = html("button", { class: look }, label);
  button.addEventListener("click", () => whileBusy(button, () => act().then(conclude).catch(showFailure)));
  return button;
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} [text]
 * @property {() => Child} [fields]
 * @property {string} confirm
 * @property {boolean} [destructive]
 * @property {(values: import("./forms.js").Values, form: HTMLFormElement) => Promise<Outcome>} act
 */

/**
 * A refusal shows in the dialog, which keeps what was typed.
 * @param {Question} question
 */
function ask({ title, text, fields, confirm, destructive, act }) {
  const problem = html("div", { hidden: true });
  const submit = html("button", { class: destructive ? "danger" : "primary" }, confirm);
  /** @type {(...submitted: Parameters<Question["act"]>) => Promise<void>} */
  const attempt = async (values, element) => {
    try {
      const outcome = await act(values, element);
      dialog.close();
      await conclude(outcome);
    } catch (error) {
      if (!dialog.open) return void showFailure(error);
      problem.replaceChildren(callout("bad", messageOf(error)));
      problem.hidden = false;
      problem.scrollIntoView({ block: "nearest" });
    }
  };
  const buttons = html("div", { class: "row end" }, closeButton("Back"), submit);
  const dialog = openDialog(
    title,
    form(
      { class: "stack" },
      (values, element) => whileBusy(submit, () => attempt(values, element)),
      text && note(text),
      fields?.(),
      problem,
      buttons,
    ),
  );
}

/**
 * @param {string} label
 * @param {Question} question
 * @param {"primary"} [look]
 */
export function dialogButton(label, question, look) {
  return html("button", { class: question.destructive ? "danger" : look, click: () => ask(question) }, label);
}

/** @param {string} text */
function copyButton(text) {
  // The clipboard needs HTTPS or localhost.
  if (!navigator.clipboard) return null;
  const button = html("button", {}, "Copy");
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(text).then(() => (button.textContent = "Copied"), showFailure),
  );
  return button;
}

/**
 * @param {string} secret
 * @param {string} [warning]
 * @returns {Outcome}
 */
export const showingSecret = (secret, warning) => async () => {
  await refresh();
  openDialog("The signing secret", [
    note("Give it to the receiver now. The console will not show it again."),
    html("pre", {}, secret),
    warning && callout("warn", warning),
    html("div", { class: "row end" }, copyButton(secret), closeButton("Done")),
  ]);
};

/**
 * @param {Api.Retried} reply
 * @param {string} noun
 */
export const retrying = ({ retried }, noun) => `Retrying ${counted(retried, noun)}.`;
