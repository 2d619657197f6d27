import { OWNED_PURCHASE_COLUMNS } from "./purchase-columns.js";
import { listTable } from "./table.js";
import { card } from "./widgets.js";

/** @type {Render} */
export async function purchasesPage(params) {
  const transaction_id = params.get("transaction_id");
  const query = transaction_id ? { transaction_id } : { unclaimed: true };
  const empty = transaction_id ? "No purchase has this transaction." : "Every purchase has its customer.";
  return {
    title: "Purchases",
    summary:
      "To find a customer's purchases, search for their id, a transaction id or the order id on Apple's invoice.",
    body: card(
      transaction_id ? `Transaction ${transaction_id}` : "Unclaimed",
      await listTable("admin/purchases", query, OWNED_PURCHASE_COLUMNS, empty),
    ),
  };
}
