import { html } from "./dom.js";
import { link } from "./links.js";
import { listTable } from "./table.js";
import { card, code, note, time } from "./widgets.js";

/**
 * @param {Api.LockHolder | Api.LockWaiter} party
 * @param {Child} terms
 */
const claim = (party, terms) =>
  html("div", {}, "owner" in party ? party.owner : link("flow", party.flow_id), note([party.mode, terms]));

/** @type {Column<Api.Lock>[]} */
const COLUMNS = [
  ["Lock", (lock) => code(lock.name)],
  [
    "Held by",
    (lock) =>
      lock.holders.map((it) => claim(it, [`, token ${it.token}`, it.expires_at && [", until ", time(it.expires_at)]])),
  ],
  ["Waiting", (lock) => lock.waiters.map((it) => claim(it, [", since ", time(it.since)]))],
];

/** @type {Render} */
export async function locksPage() {
  return {
    title: "Locks",
    summary: "Those that are held or wanted now.",
    pollMs: 3000,
    body: card(null, await listTable("admin/locks", {}, COLUMNS, "No lock is held.")),
  };
}
