import { dialogButton } from "./actions.js";
import { path, post } from "./api.js";
import { input, reasonInput } from "./forms.js";
import { link } from "./links.js";
import { badge, code, row, status, time } from "./widgets.js";

/** @param {Api.OwnedPurchase} purchase */
function price({ price, currency }) {
  // Apple's prices are in thousandths.
  return price == null
    ? null
    : `${(price / 1000).toLocaleString("en-US", { minimumFractionDigits: 2 })} ${currency ?? ""}`;
}

/** @param {Api.OwnedPurchase} purchase */
function moveButton({ id = "", product_id }) {
  return dialogButton("Move", {
    title: `Give ${product_id} to a customer`,
    text: "Whoever has it now loses the access that it gives. Credits stay where they are.",
    fields: () => [input("Customer", "customer_id", { required: true }), reasonInput()],
    confirm: "Move",
    act: (values) => post(path`admin/purchases/${id}/move`, values).then(() => "Moved."),
  });
}

/** @type {Column<Api.OwnedPurchase>[]} */
export const PURCHASE_COLUMNS = [
  ["Product", (it) => [link("products", it.product_id), (it.quantity ?? 1) > 1 && ` × ${it.quantity}`]],
  [
    "State",
    (it) =>
      row(
        it.state && status(it.state),
        it.environment && it.environment !== "Production" && badge("plain", it.environment),
      ),
  ],
  ["Transaction", (it) => code(it.transaction_id)],
  ["Bought", (it) => time(it.purchased_at)],
  ["Expires", (it) => time(it.expires_at)],
  ["Price", price, "number"],
  ["", (it) => row(moveButton(it))],
];

/** @type {Column<Api.OwnedPurchase>[]} */
export const OWNED_PURCHASE_COLUMNS = [
  ["Customer", (it) => link("customer", it.customer_id) ?? badge("warn", "Unclaimed")],
  ...PURCHASE_COLUMNS,
];
