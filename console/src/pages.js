// Which page each address shows, and where it sits in the menu.

import { accountPage } from "./page-account.js";
import { accountsPage } from "./page-accounts.js";
import { auditPage } from "./page-audit.js";
import { banksPage } from "./page-banks.js";
import { customerPage } from "./page-customer.js";
import { deadLettersPage } from "./page-dead-letters.js";
import { eventPage } from "./page-event.js";
import { eventsPage } from "./page-events.js";
import { flowPage } from "./page-flow.js";
import { flowsPage } from "./page-flows.js";
import { locksPage } from "./page-locks.js";
import { overviewPage } from "./page-overview.js";
import { participantsPage } from "./page-participants.js";
import { productsPage } from "./page-products.js";
import { purchasesPage } from "./page-purchases.js";
import { reconciliationPage } from "./page-reconciliation.js";
import { runPage } from "./page-run.js";
import { searchPage } from "./page-search.js";
import { setUpPage } from "./page-set-up.js";
import { statementPage } from "./page-statement.js";
import { transferPage } from "./page-transfer.js";
import { webhookPage } from "./page-webhook.js";
import { webhooksPage } from "./page-webhooks.js";

/** @type {[group: string, labels: Record<string, string>][]} */
export const MENU = [
  ["", { overview: "Overview", "set-up": "Set-up" }],
  ["App Store", { purchases: "Purchases", products: "Products", reconciliation: "Reconciliation" }],
  [
    "Money",
    { accounts: "Accounts", flows: "Flows", participants: "Participants", locks: "Locks", banks: "Bank statements" },
  ],
  ["Operations", { webhooks: "Webhooks", "dead-letters": "Dead letters", events: "Events", audit: "Audit" }],
];

/** @type {Record<string, [render: Render, menuEntry?: string]>} */
const PAGES = {
  account: [accountPage, "accounts"],
  accounts: [accountsPage],
  audit: [auditPage],
  banks: [banksPage],
  customer: [customerPage, "purchases"],
  "dead-letters": [deadLettersPage],
  event: [eventPage, "events"],
  events: [eventsPage],
  flow: [flowPage, "flows"],
  flows: [flowsPage],
  locks: [locksPage],
  overview: [overviewPage],
  participants: [participantsPage],
  products: [productsPage],
  purchases: [purchasesPage],
  reconciliation: [reconciliationPage],
  search: [searchPage],
  "set-up": [setUpPage],
  statement: [statementPage, "banks"],
  transfer: [transferPage, "accounts"],
  webhook: [webhookPage, "webhooks"],
  webhooks: [webhooksPage],
  "apple-run": [runPage("reconciliations", "App Store reconciliation"), "reconciliation"],
  import: [runPage("imports", "Import"), "reconciliation"],
  "order-lookup": [runPage("order-lookups", "Order look-up"), "purchases"],
  "test-notification": [runPage("test-notifications", "Test notification"), "set-up"],
};

/** @type {Render} */
const missingPage = async () => ({ title: "No such page", body: "Choose one from the menu." });

/** @param {string} page */
export const renderer = (page) => PAGES[page]?.[0] ?? missingPage;

/** @param {string} page */
export const menuEntryOf = (page) => PAGES[page]?.[1] ?? page;
