// The areas share one app and one browser, since starting those is the slow part.

import { describe } from "node:test";
import { accessTests } from "./access.js";
import { auditTests } from "./audit.js";
import { customerTests } from "./customers.js";
import { flowTests } from "./flows.js";
import { ledgerTests } from "./ledger.js";
import { useAppAndBrowser } from "./operator.js";
import { overviewTests } from "./overview.js";
import { presentationTests } from "./presentation.js";
import { reconciliationTests } from "./reconciliation.js";
import { webhookTests } from "./webhooks.js";

describe("the console", () => {
  useAppAndBrowser();
  describe("access", accessTests);
  describe("overview", overviewTests);
  describe("customers", customerTests);
  describe("ledger", ledgerTests);
  describe("flows", flowTests);
  describe("reconciliation", reconciliationTests);
  describe("webhooks", webhookTests);
  describe("audit", auditTests);
  describe("presentation", presentationTests);
});
