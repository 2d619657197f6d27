// Registering a webhook and changing one, which are the same PUT.

import { dialogButton, showingSecret } from "./actions.js";
import { find, path, put } from "./api.js";
import { html } from "./dom.js";
import { input, lines, linesInput, optionalNumber } from "./forms.js";

/** @param {string} text */
function parseHeaders(text) {
  return Object.fromEntries(
    lines(text).map((line) => {
      const [name, ...rest] = line.split(":");
      const value = rest.join(":").trim();
      if (!value)
        throw new Error(`Give the header “${name}” a value after a colon, or delete its line to stop sending it.`);
      return [name.trim(), value];
    }),
  );
}

/** @param {Api.Webhook} [webhook] */
function fields(webhook) {
  const headerLines = webhook?.header_names.map((name) => `${name}: `) ?? [];
  const headersHint = headerLines.length
    ? "Saving replaces them all, and their values cannot be read back, so enter each again."
    : "One a line, as name: value. Their values are never shown again.";
  const limit = (/** @type {string} */ label, /** @type {"timeout_ms" | "max_in_flight" | "max_attempts"} */ name) =>
    input(label, name, { type: "number", min: 1, value: webhook?.[name], placeholder: "Default" });
  return [
    !webhook && input("Name", "name", { required: true }),
    input("URL", "url", { type: "url", required: true, value: webhook?.url }),
    linesInput(
      "Event types",
      "types",
      webhook?.types ?? [],
      "One a line, such as purchase.granted or purchase.*. Leave it empty for all.",
    ),
    linesInput("Headers", "headers", headerLines, headersHint),
    html(
      "details",
      {},
      html("summary", {}, "Limits"),
      html(
        "div",
        { class: "stack" },
        limit("Time-out in ms", "timeout_ms"),
        limit("Deliveries at once", "max_in_flight"),
        limit("Attempts before a dead letter", "max_attempts"),
      ),
    ),
  ];
}

/** @param {Api.Webhook} [webhook] The one to change. */
export function webhookFormButton(webhook) {
  return dialogButton(
    webhook ? "Edit" : "Register a webhook",
    {
      title: webhook ? `Edit ${webhook.name}` : "Register a webhook",
      fields: () => fields(webhook),
      confirm: webhook ? "Save" : "Register",
      async act(values) {
        const route = path`admin/webhooks/${webhook?.name ?? values.name}`;
        const [types, headers] = [lines(values.types).map((type) => type.trim()), parseHeaders(values.headers)];
        /** @type {Api.Webhook | null} */
        const stored = await find(route);
        if (stored && !webhook) throw new Error("A webhook has this name already. Edit it instead.");
        if (webhook && !stored) throw new Error("This webhook has been deleted.");
        /** @type {Api.RegisteredWebhook} */
        const saved = await put(route, {
          url: values.url,
          types: types.length ? types : undefined,
          headers,
          paused: stored?.paused,
          timeout_ms: optionalNumber(values.timeout_ms),
          max_in_flight: optionalNumber(values.max_in_flight),
          max_attempts: optionalNumber(values.max_attempts),
        });
        const warning = saved.unknown_types?.length ? `No event has the type ${saved.unknown_types.join(" or ")}.` : "";
        return webhook ? `Saved. ${warning}`.trim() : showingSecret(saved.secret, warning);
      },
    },
    webhook ? undefined : "primary",
  );
}
