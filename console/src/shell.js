// What surrounds every page: the menu and the search box.

import { signOut } from "./api.js";
import { html } from "./dom.js";
import { form, VERBATIM } from "./forms.js";
import { currentAddress, href } from "./links.js";
import { MENU, menuEntryOf } from "./pages.js";
import { focusTitle, go } from "./router.js";
import { brand } from "./widgets.js";

export function shell() {
  const main = html("main");
  const links = MENU.map(([group, pages]) => [
    group && html("p", {}, group),
    Object.entries(pages).map(([page, label]) => html("a", { href: href(page) }, label)),
  ]);
  const nav = html(
    "nav",
    { id: "menu", "aria-label": "Pages" },
    links,
    html("button", { click: () => signOut() }, "Sign out"),
    html("p", {}, "Times are in UTC"),
  );
  const toggle = html(
    "button",
    { class: "menu", "aria-controls": "menu", click: () => setMenuOpen(!nav.classList.contains("open")) },
    "Menu",
  );
  const skip = html("button", { class: "skip", click: focusTitle }, "Skip to the page");
  return {
    main,
    frame: html(
      "div",
      { class: "shell" },
      skip,
      html("header", { class: "masthead" }, brand(), toggle),
      nav,
      searchBox(),
      main,
    ),
  };
}

function searchBox() {
  const box = html("input", {
    type: "search",
    name: "q",
    required: true,
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    placeholder: "A customer, order or any id",
    ...VERBATIM,
  });
  const search = () => {
    box.blur();
    go("search", { q: box.value });
  };
  return form({ class: "search", role: "search" }, search, box, html("button", {}, "Find"));
}

/** @param {boolean} isOpen */
function setMenuOpen(isOpen) {
  document.getElementById("menu")?.classList.toggle("open", isOpen);
  document.querySelector(".menu")?.setAttribute("aria-expanded", String(isOpen));
}

export function markCurrentPage() {
  const current = href(menuEntryOf(currentAddress().page));
  for (const link of document.querySelectorAll("#menu a"))
    link.ariaCurrent = link.getAttribute("href") === current ? "page" : null;
  setMenuOpen(false);
}
