import { signIn } from "./api.js";
import { html } from "./dom.js";
import { messageOf } from "./format.js";
import { form, input } from "./forms.js";
import { brand, callout } from "./widgets.js";

/**
 * @param {() => void} onSignedIn
 * @param {string} [reason] Why the last key was dropped.
 */
export function signInPage(onSignedIn, reason) {
  const problem = html("div", {}, reason && callout("bad", reason));
  const refuse = (/** @type {unknown} */ error) => problem.replaceChildren(callout("bad", messageOf(error)));
  const key = input("Admin key", "key", {
    type: "password",
    required: true,
    hint: "It is kept in this tab, until you close it or sign out.",
  });
  return html(
    "main",
    { class: "sign-in" },
    form(
      { class: "card stack" },
      (values) => signIn(values.key.trim()).then(onSignedIn, refuse),
      brand(),
      html("h1", {}, "Sign in"),
      key,
      problem,
      html("button", { class: "primary" }, "Sign in"),
    ),
  );
}
