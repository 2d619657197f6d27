// Fields, and reading what was typed in them.

import { html } from "./dom.js";
import { words } from "./format.js";
import { currentAddress } from "./links.js";
import { go } from "./router.js";

/** @typedef {import("./dom.js").Attributes & { hint?: string }} FieldOptions */
/** @typedef {Record<string, string>} Values */

let fieldCount = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
function labelled(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return html(
    "div",
    { class: "field" },
    html("label", { for: control.id }, label),
    control,
    hint && html("small", { id: `${control.id}-hint` }, hint),
  );
}

export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * @param {string} label
 * @param {string} name
 * @param {FieldOptions} options
 */
export function input(label, name, { hint, ...attributes } = {}) {
  return labelled(label, html("input", { name, ...VERBATIM, ...attributes }), hint);
}

/**
 * One entry a line, since an id may hold a comma or a space.
 * @param {string} label
 * @param {string} name
 * @param {string[]} entries
 * @param {string} hint
 */
export function linesInput(label, name, entries, hint) {
  return labelled(label, html("textarea", { name, rows: 2, ...VERBATIM }, entries.join("\n")), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, label: string][]} options
 * @param {string | null} [chosen]
 */
export function select(label, name, options, chosen) {
  return labelled(
    label,
    html(
      "select",
      { name },
      options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
    ),
  );
}

/**
 * @param {string} blank What choosing none means.
 * @param {string[]} codes
 * @returns {[string, string][]}
 */
export const choices = (blank, codes) => [
  ["", blank],
  ...codes.map((code) => /** @type {[string, string]} */ ([code, words(code)])),
];

export const reasonInput = () =>
  input("Reason", "reason", { required: true, hint: "It is kept, for whoever looks next." });

/** @param {string} text */
export const lines = (text) => text.split(/\r?\n/).filter((line) => line.trim() !== "");

/** @param {string} text */
export const optionalNumber = (text) => (text === "" ? undefined : Number(text));

/** @param {HTMLFormElement} form */
export const valuesOf = (form) =>
  /** @type {Values} */ (Object.fromEntries([...new FormData(form)].filter(([, value]) => typeof value === "string")));

/** @param {HTMLFormElement} form */
export const fileOf = (form) => /** @type {File} */ (new FormData(form).get("file"));

/**
 * @param {import("./dom.js").Attributes} attributes
 * @param {(values: Values, form: HTMLFormElement) => unknown} onSubmit
 * @param {Child[]} children
 */
export function form(attributes, onSubmit, ...children) {
  const element = html("form", attributes, children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit(valuesOf(element), element);
  });
  return element;
}

/**
 * Puts its values in this page's address.
 * @param {Child[]} fields
 */
export function filters(...fields) {
  const { page, params } = currentAddress();
  return form(
    { class: "filters" },
    (values) => go(page, { ...Object.fromEntries(params), ...values }),
    fields,
    html("button", {}, "Filter"),
  );
}
