// Draws the page that the hash names, and keeps it fresh.

import { html, nodes } from "./dom.js";
import { messageOf } from "./format.js";
import { currentAddress, href } from "./links.js";
import { forgetPaging } from "./table.js";
import { callout } from "./widgets.js";

const RETRY_MS = 5000;
const IN_USE = "dialog[open], main details[open], main :is(input, select, .plot):focus, main .plot:hover";

/** @type {{ main: HTMLElement, render: (page: string) => Render } | null} */
let outlet = null;
/** Only the latest drawing may show, however the replies are ordered. */
let latest = 0;
let pollTimer = 0;

/** @param {typeof outlet} next Null stops all drawing. */
export function attach(next) {
  outlet = next;
  return navigate();
}

export function navigate() {
  forgetPaging();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  outlet?.main.setAttribute("aria-busy", "true");
  return draw("navigation");
}

export const refresh = () => draw("action");

/**
 * @param {string} page
 * @param {Query} [query]
 */
export function go(page, query) {
  const before = location.hash;
  location.hash = href(page, query);
  if (location.hash === before) navigate();
}

const isInUse = () => document.querySelector(IN_USE) !== null || getSelection()?.type === "Range";

/** @param {number} ms */
function pollAfter(ms) {
  pollTimer = setTimeout(() => (document.hidden || isInUse() ? pollAfter(ms) : draw("poll")), ms);
}

/** @param {"navigation" | "action" | "poll"} cause */
async function draw(cause) {
  const turn = ++latest;
  clearTimeout(pollTimer);
  if (!outlet) return;
  const { main, render } = outlet;
  const { page, params } = currentAddress();
  const view = await render(page)(params).catch((error) => failure(error, cause === "poll"));
  if (turn !== latest) return;
  if (view.pollMs) pollAfter(view.pollMs);
  const content = layOut(view);
  if (cause === "poll" && (isInUse() || content.isEqualNode(main.firstChild))) return;

  const isArrival = main.hasAttribute("aria-busy");
  const restoreFocus = rememberFocus(main);
  document.title = `${view.title} · Onceward`;
  main.replaceChildren(content);
  main.removeAttribute("aria-busy");
  if (!isArrival) return restoreFocus();
  scrollTo(0, 0);
  // Someone who has begun the next search keeps their place.
  if (!document.activeElement?.matches(".search input")) focusTitle();
}

export const focusTitle = () => document.querySelector("h1")?.focus({ preventScroll: true });

/**
 * @param {unknown} error
 * @param {boolean} triesAgain
 * @returns {View}
 */
function failure(error, triesAgain) {
  return {
    title: "This page could not be shown",
    actions: html("button", { click: refresh }, "Try again"),
    body: callout("bad", messageOf(error)),
    pollMs: triesAgain && RETRY_MS,
  };
}

/** @param {View} view */
function layOut({ kind, title, summary, actions, body }) {
  const heading = html(
    "div",
    {},
    kind && html("p", { class: "kind" }, kind),
    html("h1", { tabindex: -1 }, title),
    summary && html("p", { class: "muted" }, summary),
  );
  return html(
    "div",
    { class: "stack" },
    html("header", { class: "heading" }, heading, html("div", { class: "row" }, actions)),
    nodes(body),
  );
}

/**
 * Redrawing replaces the focused control, so its twin in the new page takes over.
 * @param {HTMLElement} main
 */
function rememberFocus(main) {
  const focused = document.activeElement;
  if (!focused || !main.contains(focused)) return () => {};
  const twins = () =>
    [...main.querySelectorAll(focused.tagName)].filter((it) => it.textContent === focused.textContent);
  const index = twins().indexOf(focused);
  return () => {
    const twin = twins()[index];
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
    else focusTitle();
  };
}
