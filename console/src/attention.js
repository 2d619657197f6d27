// Decides what an operator should look at.

import { counted, duration } from "./format.js";
import { href } from "./links.js";
import { isFailing } from "./webhook-state.js";

const OVERDUE_MS = 60_000;

/** @typedef {{ tone: Tone, text: string, href: string }} Concern */

/** @param {Api.Overview} overview */
export const deadLetterCount = (overview) => overview.outbox.reduce((sum, lane) => sum + lane.dead_letters, 0);

/**
 * The gravest come first.
 * @param {Api.Overview} overview
 * @param {Api.Run | undefined} reconciliation The last that finished.
 */
export function concerns(overview, reconciliation) {
  /** @type {Concern[]} */
  const found = [];
  /** @type {(tone: Tone, text: string, page: string, query?: Query) => void} */
  const add = (tone, text, page, query) => void found.push({ tone, text, href: href(page, query) });
  const { checklist, stuck_flows: stuck, open_bank_differences: differences } = overview;
  const { last_verification: verification, error: auditError } = overview.audit;
  const deadLetters = deadLetterCount(overview);
  const missing = checklist.filter((item) => !item.done);

  if (verification?.ok === false)
    add("bad", `The last audit found ${counted(verification.problems.length, "problem")}`, "audit");
  if (missing.some((item) => item.id === "tick")) add("bad", "The drainer is not ticking", "set-up");
  if (deadLetters) add("bad", counted(deadLetters, "dead letter"), "dead-letters");
  if (stuck) add("bad", counted(stuck, "stuck flow"), "flows", { status: "stuck" });
  if (reconciliation?.status === "failed")
    add("bad", "The last App Store reconciliation failed", "apple-run", { id: reconciliation.id });
  else if (reconciliation?.unrepaired)
    add("warn", `${counted(reconciliation.unrepaired, "difference")} with Apple left unrepaired`, "apple-run", {
      id: reconciliation.id,
    });
  if (auditError) add("warn", "The audit ledger cannot be read", "audit");
  if (differences) add("warn", counted(differences, "open bank difference"), "banks");
  for (const webhook of overview.webhooks) {
    const warn = (/** @type {string} */ state) =>
      add("warn", `The webhook ${webhook.name} is ${state}`, "webhook", { id: webhook.name });
    if (webhook.paused) warn("paused");
    else if (isFailing(webhook)) warn("failing");
    else if (webhook.lag_ms > OVERDUE_MS) warn(`${duration(webhook.lag_ms)} behind`);
  }
  for (const { lane, overdue_ms } of overview.outbox) {
    if (overdue_ms > OVERDUE_MS) add("warn", `Work in ${lane} has waited ${duration(overdue_ms)}`, "dead-letters");
  }
  if (missing.length) add("plain", `${counted(missing.length, "step")} of the set-up left`, "set-up");
  return found;
}
