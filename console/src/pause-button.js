import { actionButton, dialogButton } from "./actions.js";
import { path, post } from "./api.js";

/**
 * @param {"webhooks" | "participants"} collection
 * @param {{ name: string, paused: boolean }} target
 * @param {string} consequence
 */
export function pauseButton(collection, { name, paused }, consequence) {
  const send = (/** @type {string} */ verb) => post(path`admin/${collection}/${name}/${verb}`);
  if (paused) return actionButton("Resume", () => send("resume").then(() => "Resumed."));
  return dialogButton("Pause", {
    title: `Pause ${name}?`,
    text: consequence,
    confirm: "Pause",
    act: () => send("pause").then(() => "Paused."),
  });
}
