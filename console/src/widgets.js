// Small pieces that only show things.

import { html, nodes } from "./dom.js";
import { words } from "./format.js";
import { currentAddress, href } from "./links.js";

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["active", "committed", "confirmed", "defined", "delivered", "done", "repaired"]],
  [
    "warn",
    [
      "billing_retry",
      "confirming",
      "frozen",
      "grace_period",
      "open",
      "paused",
      "pending",
      "running",
      "undefined",
      "undoing",
      "unknown",
      "working",
    ],
  ],
  ["bad", ["failed", "failing", "refused", "revoked", "stuck", "unrepaired"]],
];

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @param {string} state */
export const status = (state) =>
  badge(TONES.find(([, states]) => states.includes(state))?.[0] ?? "plain", words(state));

/**
 * @param {Tone} tone
 * @param {Child} text
 */
export const callout = (tone, text) => html("p", { class: `callout ${tone}`, role: tone === "bad" && "alert" }, text);

/** @param {Child} text */
export const note = (text) => html("p", { class: "muted" }, text);

/** @param {string | null | undefined} text */
export const code = (text) => (text ? html("code", {}, text) : null);

/** @param {Child[]} children */
export const row = (...children) => html("div", { class: "row" }, children);

/** @param {string | null | undefined} at */
export const time = (at) => (at ? html("time", { datetime: at, title: at }, at.slice(0, 19).replace("T", " ")) : null);

/** @param {unknown} value */
export const json = (value) => html("pre", {}, JSON.stringify(value, null, 2));

/**
 * @param {string | null} title
 * @param {Child} body
 * @param {Child} [actions]
 */
export function card(title, body, actions) {
  const heading = title !== null && html("div", { class: "heading" }, html("h2", {}, title), actions && row(actions));
  return html("section", { class: "card stack", "aria-label": title }, heading, body);
}

/**
 * @param {Record<string, Child>} values
 * @param {string} [itemClass]
 */
function definitions(values, itemClass) {
  return Object.entries(values)
    .filter(([, value]) => nodes(value).length > 0)
    .map(([name, value]) => html("div", { class: itemClass }, html("dt", {}, name), html("dd", {}, value)));
}

/**
 * Those without a value are left out.
 * @param {Record<string, Child>} values
 */
export const facts = (values) => html("dl", { class: "facts" }, definitions(values));

/** @param {Record<string, Child>} values */
export const figures = (values) => html("dl", { class: "figures" }, definitions(values, "card"));

/** @param {[mark: Child, text: Child][]} entries */
export const items = (entries) =>
  html(
    "ul",
    { class: "items" },
    entries.map(([mark, text]) => html("li", {}, mark, html("div", {}, text))),
  );

/**
 * @param {number} done
 * @param {number | null} [total]
 */
export const progress = (done, total) =>
  html("progress", { "aria-label": "Progress", ...(total && { value: done, max: total }) });

/**
 * Links that each set one parameter of this page.
 * @param {string} name
 * @param {Record<string, string>} labels By value. The first is the default.
 */
export function tabs(name, labels) {
  const { page, params } = currentAddress();
  const chosen = params.get(name) ?? Object.keys(labels)[0];
  const links = Object.entries(labels).map(([value, label]) =>
    html(
      "a",
      {
        href: href(page, { ...Object.fromEntries(params), [name]: value }),
        "aria-current": value === chosen && "true",
      },
      label,
    ),
  );
  return html("div", { class: "tabs" }, links);
}

export const brand = () =>
  html(
    "a",
    { class: "brand", href: href("overview") },
    html("img", { src: "icon.svg", alt: "", width: 28, height: 28 }),
    "Onceward",
  );
