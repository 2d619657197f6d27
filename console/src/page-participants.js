import { get, path } from "./api.js";
import { html } from "./dom.js";
import { duration, number } from "./format.js";
import { href, idOf } from "./links.js";
import { pauseButton } from "./pause-button.js";
import { listTable, table } from "./table.js";
import { card, code, row, status } from "./widgets.js";

/** @type {Column<Api.Participant>[]} */
const COLUMNS = [
  ["Name", (it) => it.name],
  ["State", (it) => status(it.paused ? "paused" : "active")],
  ["URL", (it) => code(it.url)],
  ["Time-out", (it) => duration(it.timeout_ms), "number"],
  ["Calls at once", (it) => number(it.max_in_flight), "number"],
  [
    "",
    (it) =>
      row(
        html("a", { href: href("flows", { participant: it.name }) }, "Flows"),
        pauseButton(
          "participants",
          it,
          "Its calls wait until you resume it. Deadlines keep running, so flows may roll back.",
        ),
      ),
  ],
];

/** @type {Render} */
export async function participantsPage(params) {
  const name = idOf(params);
  return {
    title: "Participants",
    summary: "The services and banks that flows call.",
    actions: name && html("a", { href: href("participants") }, "All participants"),
    body: card(
      null,
      name
        ? table([await get(path`admin/participants/${name}`)], COLUMNS)
        : await listTable(
            "admin/participants",
            {},
            COLUMNS,
            "None yet. Register one with PUT /v1/admin/participants/{name}.",
          ),
    ),
  };
}
