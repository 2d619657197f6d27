// Shows the console to whoever has given the key, and asks everyone else for it.

import { isSignedIn } from "./api.js";
import { renderer } from "./pages.js";
import { attach, navigate } from "./router.js";
import { markCurrentPage, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

function showConsole() {
  const { frame, main } = shell();
  app.replaceChildren(frame);
  markCurrentPage();
  attach({ main, render: renderer });
}

/** @param {string} [reason] */
function showSignIn(reason) {
  attach(null);
  document.title = "Sign in · Onceward";
  app.replaceChildren(signInPage(showConsole, reason));
  app.querySelector("input")?.focus();
}

addEventListener("hashchange", () => {
  markCurrentPage();
  navigate();
});
addEventListener("signed-out", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail));
addEventListener("keydown", (event) => {
  const isTyping = document.activeElement?.matches("input, textarea, select, dialog *");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  /** @type {HTMLElement | null} */ (app.querySelector(".search input"))?.focus();
});

if (isSignedIn()) showConsole();
else showSignIn();
