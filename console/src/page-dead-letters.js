import { actionButton, dialogButton, retrying } from "./actions.js";
import { get, path, post } from "./api.js";
import { deadLetterCount } from "./attention.js";
import { duration, number } from "./format.js";
import { listTable, table } from "./table.js";
import { card, code, row, time } from "./widgets.js";

/** @type {Column<Api.DeadLetter>[]} */
const COLUMNS = [
  ["Made", (it) => time(it.created_at)],
  ["Task", (it) => code(it.kind)],
  ["Last error", (it) => it.last_error],
  ["Attempts", (it) => number(it.attempts), "number"],
  [
    "",
    (it) =>
      row(actionButton("Retry", async () => retrying(await post(path`admin/dead-letters/${it.id}/retry`), "task"))),
  ],
];

/** @type {Column<Api.LaneDepth>[]} */
const LANE_COLUMNS = [
  ["Lane", (it) => code(it.lane)],
  ["Waiting", (it) => number(it.depth), "number"],
  ["Longest wait", (it) => duration(it.overdue_ms), "number"],
  ["Dead letters", (it) => number(it.dead_letters), "number"],
];

/** @type {Render} */
export async function deadLettersPage() {
  /** @type {[Api.Overview, Child]} */
  const [overview, letters] = await Promise.all([
    get("admin/overview"),
    listTable("admin/dead-letters", {}, COLUMNS, "No task has been given up."),
  ]);
  const busyLanes = overview.outbox.filter((lane) => lane.depth + lane.dead_letters > 0);
  return {
    title: "Dead letters",
    summary: "Tasks that were given up. Mend the cause, then retry them.",
    actions:
      deadLetterCount(overview) > 0 &&
      dialogButton(
        "Retry all",
        {
          title: "Retry all dead letters?",
          text: "Up to 1,000 get a fresh set of attempts.",
          confirm: "Retry",
          act: async () => retrying(await post("admin/dead-letters/retry"), "task"),
        },
        "primary",
      ),
    pollMs: 3000,
    body: [card(null, letters), card("Backlog", table(busyLanes, LANE_COLUMNS, "No work is waiting."))],
  };
}
