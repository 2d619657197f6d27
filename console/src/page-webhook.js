import { actionButton, dialogButton, retrying, showingSecret } from "./actions.js";
import { get, path, post, remove } from "./api.js";
import { duration, number } from "./format.js";
import { input } from "./forms.js";
import { idOf, link } from "./links.js";
import { pauseButton } from "./pause-button.js";
import { go } from "./router.js";
import { listTable } from "./table.js";
import { webhookFormButton } from "./webhook-form.js";
import { webhookStatus } from "./webhook-state.js";
import { card, code, facts, figures, status, tabs, time } from "./widgets.js";

/** @type {Column<Api.WebhookAttempt>[]} */
const COLUMNS = [
  ["Time", (it) => time(it.at)],
  ["Event", (it) => link("event", String(it.sequence), it.type)],
  ["Outcome", (it) => status(it.error ? "failed" : "delivered")],
  ["Answer", (it) => it.error ?? it.status],
  ["Attempt", (it) => it.attempt, "number"],
  ["Took", (it) => duration(it.ms), "number"],
];

/** @type {Render} */
export async function webhookPage(params) {
  const route = path`admin/webhooks/${idOf(params)}`;
  /** @type {Api.Webhook} */
  const webhook = await get(route);
  const attempts = await listTable(`${route}/attempts`, { failed: params.get("failed") }, COLUMNS, "No attempts.");
  return {
    kind: "Webhook",
    title: webhook.name,
    summary: code(webhook.url),
    pollMs: 1500,
    actions: [
      actionButton(
        "Send a test",
        () => post(`${route}/test`).then(() => "The test is on its way. Its result shows under Attempts."),
        "primary",
      ),
      actionButton("Retry failures", async () => retrying(await post(`${route}/retry`), "event")),
      replayButton(route),
      pauseButton("webhooks", webhook, "Its events wait until you resume it. None is lost."),
    ],
    body: [
      figures({
        Delivered: number(webhook.delivered),
        Failed: number(webhook.failed),
        "At sequence": number(webhook.position),
        Lag: duration(webhook.lag_ms),
      }),
      card(
        "Settings",
        facts({
          State: webhookStatus(webhook),
          "Event types": webhook.types?.join(", ") ?? "All",
          Headers: webhook.header_names.join(", "),
          "Time-out": duration(webhook.timeout_ms),
          "Deliveries at once": number(webhook.max_in_flight),
          "Attempts an event": number(webhook.max_attempts),
          "Last delivery": time(webhook.last_delivered_at),
          "Last failure": time(webhook.last_failed_at),
        }),
        [webhookFormButton(webhook), rotateButton(route), deleteButton(route, webhook.name)],
      ),
      card("Attempts", attempts, tabs("failed", { "": "All", true: "Failed" })),
    ],
  };
}

/** @param {string} route */
function replayButton(route) {
  return dialogButton("Replay", {
    title: "Send events again",
    text: "Each keeps its id, so the receiver can tell which it has had.",
    fields: () =>
      input("After sequence", "after", {
        type: "number",
        min: 0,
        required: true,
        hint: "The last event not to send. 0 sends all.",
      }),
    confirm: "Replay",
    act: ({ after }) => post(`${route}/replay`, { after: Number(after) }).then(() => "Replaying."),
  });
}

/** @param {string} route */
function rotateButton(route) {
  return dialogButton("Rotate the secret", {
    title: "Make a new secret?",
    text: "The old one signs too for a day. After that, a receiver without the new one refuses every event.",
    confirm: "Rotate",
    destructive: true,
    act: async () => showingSecret((await post(`${route}/rotate-secret`)).secret),
  });
}

/**
 * @param {string} route
 * @param {string} name
 */
function deleteButton(route, name) {
  return dialogButton("Delete", {
    title: `Delete ${name}?`,
    text: "Whatever it has not yet been sent is dropped. This cannot be undone.",
    confirm: "Delete",
    destructive: true,
    act: () => remove(route).then(() => () => go("webhooks")),
  });
}
