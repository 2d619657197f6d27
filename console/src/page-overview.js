import { get } from "./api.js";
import { concerns, deadLetterCount } from "./attention.js";
import { barChart } from "./chart.js";
import { html } from "./dom.js";
import { EVENT_COLUMNS, eventsUpTo } from "./event-list.js";
import { number } from "./format.js";
import { href } from "./links.js";
import { table } from "./table.js";
import { badge, card, figures, items, tabs } from "./widgets.js";

const LATEST_EVENTS = 5;
const MARKS = { bad: "Act", warn: "Check", plain: "To do", good: "Clear" };

/** @type {Render} */
export async function overviewPage(params) {
  const span = params.get("span") ?? "hour";
  /** @type {[Api.Overview, Api.RunPage]} */
  const [overview, runs] = await Promise.all([
    get("admin/overview", { span }),
    get("admin/reconciliations", { limit: 2 }),
  ]);
  const found = concerns(
    overview,
    runs.data.find((run) => run.finished_at),
  );
  const latest = await eventsUpTo(overview.last_sequence, LATEST_EVENTS);
  return {
    title: "Overview",
    actions: tabs("span", { hour: "Hour", day: "Day", month: "Month" }),
    pollMs: 10_000,
    body: [
      html(
        "div",
        { class: "columns" },
        card(
          "Needs attention",
          items(
            found.length
              ? found.map((it) => [badge(it.tone, MARKS[it.tone]), html("a", { href: it.href }, it.text)])
              : [[badge("good", MARKS.good), "Nothing needs attention."]],
          ),
        ),
        figures({
          "Events in all": number(Object.values(overview.events).reduce((sum, count) => sum + count, 0)),
          "Flows under way": number(overview.pending_flows + overview.stuck_flows),
          "Dead letters": number(deadLetterCount(overview)),
        }),
      ),
      charts(overview.activity, span),
      card(
        "Latest events",
        table(latest.data, EVENT_COLUMNS, "Nothing has happened yet."),
        html("a", { href: href("events") }, "All events"),
      ),
    ],
  };
}

/**
 * @param {Api.ActivityBucket[]} buckets
 * @param {string} span
 */
function charts(buckets, span) {
  const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
  const label = (/** @type {string} */ at) => (span === "month" ? day.format(new Date(at)) : at.slice(11, 16));
  /**
   * @param {string} title
   * @param {string} colour
   * @param {string} verb
   * @param {string[]} types
   */
  const eventChart = (title, colour, verb, types) => {
    const bars = buckets.map(({ at, events }) => ({
      label: label(at),
      value: types.reduce((sum, type) => sum + (events[type] ?? 0), 0),
    }));
    return barChart({
      title,
      colour,
      bars,
      headline: bars.reduce((sum, bar) => sum + bar.value, 0),
      caption: `${verb}, past ${span}`,
    });
  };
  const backlog = buckets.map((bucket) => ({ label: label(bucket.at), value: bucket.backlog }));
  return html(
    "div",
    { class: "columns" },
    eventChart("Purchases", "teal", "made", ["purchase.granted", "purchase.renewed"]),
    eventChart("Transfers", "blue", "committed", ["transfer.committed"]),
    barChart({
      title: "Backlog",
      colour: "amber",
      bars: backlog,
      headline: Math.max(...backlog.map((bar) => bar.value)),
      caption: `at most, past ${span}`,
    }),
  );
}
