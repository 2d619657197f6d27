import { actionButton } from "./actions.js";
import { get, path, post } from "./api.js";
import { counted, duration, number, words } from "./format.js";
import { link } from "./links.js";
import { REPORT_POLL_MS } from "./report.js";
import { go } from "./router.js";
import { table } from "./table.js";
import { callout, card, code, facts, figures, note, progress, time } from "./widgets.js";

/** @type {Column<Api.AuditProblem>[]} */
const COLUMNS = [
  ["Kind", (it) => words(it.kind)],
  ["Detail", (it) => it.detail],
  ["Account", (it) => link("account", it.account)],
  ["Event", (it) => link("event", it.sequence?.toString())],
];

async function verify() {
  /** @type {Api.AuditRun} */
  const { id } = await post("admin/audit/verify", {}, { waitSeconds: 30 });
  return () => go("audit", { id });
}

/** @type {Render} */
export async function auditPage(params) {
  const id = params.get("id");
  /** @type {Api.AuditStatus} */
  const audit = await get("admin/audit");
  /** @type {Api.AuditRun | null} */
  const report = id ? await get(path`admin/audit/verifications/${id}`) : audit.last_verification;
  return {
    title: "Audit",
    summary: "Checks that the books add up, and that their history has not been changed.",
    actions: actionButton("Verify now", verify, "primary"),
    pollMs: report?.status === "running" && REPORT_POLL_MS,
    body: [
      audit.error && callout("warn", `The audit ledger cannot be read: ${audit.error}`),
      audit.head && [
        figures({ "Events sealed": number(audit.head.events ?? 0), Lag: duration(audit.lag_ms ?? 0) }),
        card(`Hash at event ${audit.head.sequence}`, code(audit.head.hash)),
      ],
      card("Verification", report ? verification(report) : note("None has run yet.")),
    ],
  };
}

/** @param {Api.AuditRun} report */
function verification({ status, ok, problems, ...report }) {
  return [
    status === "running"
      ? progress(report.checked)
      : ok
        ? callout("good", "No problem was found.")
        : callout("bad", `It found ${counted(problems.length, "problem")}.`),
    facts({ Started: time(report.started_at), Finished: time(report.finished_at), Checked: number(report.checked) }),
    problems.length > 0 && table(problems, COLUMNS),
  ];
}
