import { dialogButton } from "./actions.js";
import { get, path, put } from "./api.js";
import { gist } from "./event-list.js";
import { number } from "./format.js";
import { input, reasonInput } from "./forms.js";
import { idOf, link } from "./links.js";
import { PURCHASE_COLUMNS } from "./purchase-columns.js";
import { listTable, table } from "./table.js";
import { card, code, row, status, time } from "./widgets.js";

const DEFAULT_OVERRIDE_MS = 30 * 86_400_000;

/** @type {Column<Api.TimelineItem>[]} */
const TIMELINE_COLUMNS = [
  ["Time", (item) => time(item.timestamp)],
  ["Event", (item) => link("event", String(item.sequence), item.type)],
  ["What", gist],
  ["Reason", (item) => item.reason],
];

/** @type {Render} */
export async function customerPage(params) {
  /** @type {Api.Customer} */
  const { id, app_account_token, entitlements, balances } = await get(path`customers/${idOf(params)}`);
  const [purchases, timeline] = await Promise.all([
    listTable("admin/purchases", { customer_id: id }, PURCHASE_COLUMNS, "They have bought nothing."),
    listTable(path`admin/customers/${id}/timeline`, {}, TIMELINE_COLUMNS, "Nothing has happened to them."),
  ]);
  const access = table(
    Object.entries(entitlements),
    [
      ["Name", ([name]) => name],
      ["State", ([, it]) => status(it.in_grace_period ? "grace_period" : it.active ? "active" : "inactive")],
      ["Until", ([, it]) => time(it.expires_at) ?? (it.active && "No end")],
      ["Renews", ([, it]) => (it.will_renew ? "Yes" : "No")],
      ["From", ([, it]) => link("products", it.product_id)],
      ["Environment", ([, it]) => it.environment],
      ["", ([name, it]) => it.active && row(overrideButton(id, false, name))],
    ],
    "They have no entitlements.",
  );
  const wallets = table(
    Object.entries(balances),
    [
      ["Asset", ([asset]) => link("account", `customer:${id}:${asset}`, asset)],
      ["Balance", ([, balance]) => number(balance), "number"],
    ],
    "They have no credits.",
  );
  return {
    kind: "Customer",
    title: id,
    summary: app_account_token && ["App account token ", code(app_account_token)],
    actions: overrideButton(id, true),
    body: [
      card("Entitlements", access),
      card("Balances", wallets),
      card("Purchases", purchases),
      card("Timeline", timeline),
    ],
  };
}

/**
 * @param {string} customer
 * @param {boolean} active
 * @param {string} [entitlement]
 */
function overrideButton(customer, active, entitlement) {
  const verb = active ? "Grant" : "Revoke";
  const effect = active
    ? "It adds to what their purchases give."
    : "It outweighs their purchases, and refunds nothing.";
  return dialogButton(
    active ? "Grant an entitlement" : verb,
    {
      title: `${verb} by hand`,
      text: `${effect} It replaces any earlier grant or revocation of this entitlement.`,
      fields: () => [
        input("Entitlement", "name", { required: true, value: entitlement }),
        input("Until (UTC)", "until", {
          type: "datetime-local",
          required: true,
          value: new Date(Date.now() + DEFAULT_OVERRIDE_MS).toISOString().slice(0, 16),
          hint: "A time in the past only ends the earlier one.",
        }),
        reasonInput(),
      ],
      confirm: verb,
      destructive: !active,
      async act({ name, until, reason }) {
        await put(path`admin/customers/${customer}/entitlements/${name}`, { active, until: `${until}:00Z`, reason });
        return active ? "Granted." : "Revoked.";
      },
    },
    "primary",
  );
}
