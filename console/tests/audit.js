import assert from "node:assert/strict";
import { app, scenario } from "./operator.js";

async function replaceAudit({ page }, audit) {
  const overview = await app.get("admin/overview");
  await page.route("**/v1/admin/audit", (route) => route.fulfill({ json: audit }));
  await page.route("**/v1/admin/overview*", (route) => route.fulfill({ json: { ...overview, audit } }));
}

export function auditTests() {
  scenario("the app's own books verify", async (operator) => {
    await operator.open("audit");
    const started = operator.page.waitForResponse("**/audit/verify");
    await operator.press("Verify now");
    const { id } = await (await started).json();
    await operator.page.waitForURL((url) => url.hash.includes(id));
    await operator.drawn();
    await operator.sees("No problem was found.");
    const { head, last_verification } = await app.get("admin/audit");
    assert.equal(last_verification.ok, true);
    assert.doesNotMatch(await operator.main.innerText(), /NaN|undefined/);
    assert.ok(head.events > 0);
  });

  // No route can damage the books, so these replies are stand-ins.
  scenario("a slow verification is followed, and its failure needs attention", async (operator) => {
    const running = {
      id: "slow",
      status: "running",
      ok: null,
      started_at: "2030-01-01T00:00:00Z",
      finished_at: null,
      checked: 1,
      problems: [],
    };
    const problem = { kind: "balance_wrong", detail: "The entries add up to 7.", account: "shop", sequence: 3 };
    const audit = { ...(await app.get("admin/audit")), last_verification: null };
    await replaceAudit(operator, audit);
    await operator.page.route("**/audit/verify", (route) => route.fulfill({ status: 202, json: running }));
    await operator.page.route("**/verifications/slow", (route) =>
      route.fulfill({ json: audit.last_verification ?? running }),
    );
    await operator.open("audit");
    await operator.press("Verify now");
    await operator.main.getByRole("progressbar").waitFor();
    audit.last_verification = { ...running, status: "done", ok: false, problems: [problem] };
    await operator.sees(problem.detail);
    await operator.open("overview");
    await operator.follow("The last audit found 1 problem");
    await operator.follow("shop", operator.row(problem.detail));
    await operator.seesTitle("shop");
  });

  scenario("an audit ledger that is away needs attention", async (operator) => {
    const error = "the database is away";
    await replaceAudit(operator, { head: null, lag_ms: null, snapshots: [], error, last_verification: null });
    await operator.open("overview");
    await operator.follow("The audit ledger cannot be read");
    await operator.sees(error);
  });
}
