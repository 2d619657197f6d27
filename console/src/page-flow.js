import { actionButton, dialogButton } from "./actions.js";
import { get, path, post } from "./api.js";
import { html } from "./dom.js";
import { number, words } from "./format.js";
import { input, reasonInput, select } from "./forms.js";
import { idOf, link } from "./links.js";
import { table } from "./table.js";
import { callout, card, code, facts, json, status, time } from "./widgets.js";

/** @param {Api.Flow} flow */
export const flowStatus = (flow) => status(flow.stuck && flow.status === "pending" ? "stuck" : flow.status);

/** @type {Column<Api.FlowAttempt>[]} */
const ATTEMPT_COLUMNS = [
  ["Time", (it) => time(it.at)],
  ["Call", (it) => code(it.op)],
  ["Outcome", (it) => status(it.outcome)],
  ["HTTP", (it) => it.status],
  ["Detail", (it) => it.detail],
];

/** @type {Column<Api.OrderedLine>[]} */
const LINE_COLUMNS = [
  ["Item", (it) => it.sku],
  ["Inventory", (it) => link("participants", it.participant) ?? "Our own"],
  ["Quantity", (it) => number(it.quantity), "number"],
];

/** @param {Api.BankTransferSide} [side] */
const party = (side) =>
  side && (side.bank ? [side.account, " at ", link("participants", side.bank)] : link("account", side.account));

/** @type {Render} */
export async function flowPage(params) {
  const route = path`admin/flows/${idOf(params)}`;
  /** @type {Api.Flow} */
  const flow = await get(route);
  const isPending = flow.status === "pending";
  return {
    kind: words(flow.kind),
    title: flow.id,
    pollMs: isPending && 1000,
    actions: isPending && [
      actionButton("Retry now", () => post(`${route}/retry`).then(() => "Its calls are due now.")),
      !flow.decision && cancelButton(route),
    ],
    body: [
      isPending &&
        flow.stuck &&
        callout(
          "warn",
          "A participant is not answering. It is still being asked: mend it and retry, or settle its step.",
        ),
      card(
        null,
        facts({
          Status: flowStatus(flow),
          Stage: flow.stage && words(flow.stage),
          Decision: flow.decision && words(flow.decision),
          Because: flow.reason && [
            code(flow.reason.code),
            flow.reason.branch_id && ` at step ${flow.reason.branch_id}`,
          ],
          "Amount, in smallest units": flow.asset && `${number(flow.amount)} ${flow.asset}`,
          From: party(flow.from),
          To: party(flow.to),
          Started: time(flow.created_at),
          Deadline: time(flow.deadline),
          Ended: time(flow.ended_at),
          Locks: flow.locks?.map((lock) => html("div", {}, lock.name)),
        }),
      ),
      flow.lines && card("Lines", table(flow.lines, LINE_COLUMNS)),
      flow.steps.map((step) => stepCard(route, step)),
    ],
  };
}

/**
 * @param {string} route
 * @param {Api.FlowStep} step
 */
function stepCard(route, step) {
  return card(
    `Step ${step.branch_id}`,
    [
      facts({
        State: status(step.state),
        Participant: link("participants", step.participant) ?? "The ledger",
        Asking: code(step.asking),
        Attempts: number(step.attempts),
        Transfer: link("transfer", step.transfer_id),
      }),
      step.history.length > 0 && table(step.history, ATTEMPT_COLUMNS),
      step.reply != null && html("details", {}, html("summary", {}, "Its reply"), json(step.reply)),
    ],
    step.asking && settleButton(route, step.branch_id, step.asking),
  );
}

/** @param {string} route */
function cancelButton(route) {
  return dialogButton("Cancel the flow", {
    title: "Cancel this flow?",
    text: "Every step that may have started is undone. The flow cannot be resumed.",
    confirm: "Roll it back",
    destructive: true,
    act: () => post(`${route}/cancel`).then(() => "Cancellation requested."),
  });
}

/** @param {string} text */
function parseReply(text) {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    throw new Error("The reply is not JSON.");
  }
}

/**
 * @param {string} route
 * @param {string} branch_id
 * @param {string} op
 */
function settleButton(route, branch_id, op) {
  return dialogButton("Settle", {
    title: `Answer “${op}” for the participant`,
    text: "Onceward takes this as the participant's own answer, for good. Check with it first. Settle a bank's call as refused only once that bank has barred the voucher.",
    fields: () => [
      select("Outcome", "outcome", [
        ["done", "It was done"],
        ["refused", "It was refused"],
      ]),
      reasonInput(),
      input("Reply", "reply", { hint: "JSON, if a later step uses the participant's reply." }),
    ],
    confirm: "Settle",
    destructive: true,
    async act({ outcome, reason, reply }) {
      await post(`${route}/settle`, { branch_id, op, outcome, reason, reply: parseReply(reply) });
      return "Settled.";
    },
  });
}
