import { eventsUpTo, subjectLink } from "./event-list.js";
import { idOf } from "./links.js";
import { card, code, facts, json, time } from "./widgets.js";

/** @type {Render} */
export async function eventPage(params) {
  const [event] = (await eventsUpTo(Number(idOf(params)) || 0, 1)).data;
  if (!event) throw new Error("No event has this sequence.");
  return {
    kind: "Event",
    title: event.type,
    body: [
      card(
        null,
        facts({ Sequence: event.sequence, Time: time(event.timestamp), About: subjectLink(event), Id: code(event.id) }),
      ),
      card("Data", json(event.data)),
    ],
  };
}
