//! One flow's calls, transfers, events and replies, against its plan and the status that it ended with.

use serde_json::Value;

use super::{
    books::{self, Replay},
    plan::{Step, ms, number},
};
use crate::{
    history::{Delivery, History},
    message::{Request, items, text},
    world::{World, services::Call},
};

const DEFAULT_TIMEOUT_MS: i64 = 15 * 60_000;

pub struct Flow<'a> {
    pub request: &'a Request,
    pub steps: Vec<Step>,
    /// As it reads at the end.
    pub view: &'a Value,
    /// How many events there were when it was first asked for.
    pub first_event: usize,
    pub history: &'a History,
    pub calls: &'a [Call],
}

impl Flow<'_> {
    pub fn is_committed(&self) -> bool {
        self.view["status"] == "committed"
    }

    pub fn check(&self, ledger: &Replay) -> Result<(), String> {
        let mut positions = 0..self.steps.len();
        positions.try_for_each(|at| match self.steps[at].participant {
            Some(_) => self.check_calls(at).and_then(|()| self.check_order(at)),
            None => Ok(()),
        })?;
        self.check_transfers()?;
        self.check_events()?;
        self.check_replies()?;
        require!(self.is_committed() || self.has_its_reason(ledger), "nothing happened that gives it its reason");
        Ok(())
    }

    fn id(&self) -> &str {
        text(&self.view["id"])
    }

    fn calls(&self, at: usize, op: Option<&str>) -> impl Iterator<Item = &Call> {
        let id = op.map(|op| format!("{}_{:02}_{op}", self.id(), at + 1));
        self.calls.iter().filter(move |call| Some(&call.id) == id.as_ref())
    }

    fn first_sent(&self, at: usize, op: Option<&str>) -> Option<usize> {
        self.calls(at, op).map(|call| call.sent).min()
    }

    fn first_answer(&self, at: usize, op: Option<&str>, status: u16) -> Option<usize> {
        self.calls(at, op).filter_map(|call| call.answered(status)).min()
    }

    fn is_done_by(&self, at: usize, op: Option<&str>, moment: usize) -> bool {
        self.first_answer(at, op, 200).is_some_and(|done| done < moment)
    }

    fn check_calls(&self, at: usize) -> Result<(), String> {
        let (Step { participant, check, act, confirm, undo, .. }, act_op) = (&self.steps[at], Some(self.steps[at].act));
        let token = |lock: &Value| format!("{}={}", text(&lock["name"]), lock["token"]);
        let fence = items(&self.view["locks"]).iter().map(token).collect::<Vec<_>>().join("&");
        for (op, decision) in [(*check, None), (act_op, None), (*confirm, Some("commit")), (*undo, Some("rollback"))] {
            for Call { id, service, flow, fence: sent_fence, .. } in self.calls(at, op) {
                require!(Some(service) == participant.as_ref(), "{id} went to {service}");
                require!(*sent_fence == fence, "{id} has the fence {sent_fence:?}, not {fence:?}");
                require!(number(&flow["steps"][at]["attempts"]) > 0, "{id} left before its attempt was on disk");
                require!(decision.is_none_or(|it| flow["decision"] == it), "{id} left before its decision was on disk");
                require!(decision.is_none_or(|it| self.view["decision"] == it), "{id} is against the last decision");
            }
        }
        let is_done = |op| self.first_answer(at, op, 200).is_some();
        if self.is_committed() {
            require!(is_done(act_op) && (confirm.is_none() || is_done(*confirm)), "step {at} was not carried out");
        } else {
            require!(!is_done(act_op) || is_done(*undo), "the {act} of step {at} was not undone");
        }
        Ok(())
    }

    /// By first sendings, since a paused instance may send a copy at any later time.
    fn check_order(&self, at: usize) -> Result<(), String> {
        let step = &self.steps[at];
        let (acting, undoing) = (self.first_sent(at, Some(step.act)), self.first_sent(at, step.undo));
        for (other_at, other) in self.steps.iter().enumerate().filter(|(_, other)| other.participant.is_some()) {
            if let Some(moment) = acting {
                let is_checked = other.check.is_none() || self.is_done_by(other_at, other.check, moment);
                require!(is_checked, "step {at} was asked to act before step {other_at} passed its check");
                let is_in_turn = other_at >= at || self.is_done_by(other_at, Some(other.act), moment);
                require!(is_in_turn, "step {at} was asked to act before step {other_at} had");
            }
            let must_go_first = self.view["kind"] == "saga" && other_at > at && other.undo.is_some();
            if let Some(moment) =
                undoing.filter(|_| must_go_first && self.first_sent(other_at, Some(other.act)).is_some())
            {
                require!(self.is_done_by(other_at, other.undo, moment), "step {at} was compensated before {other_at}");
            }
        }
        Ok(())
    }

    fn events(&self, field: &str) -> impl Iterator<Item = &Value> {
        self.history.feed.iter().filter(move |event| event["data"][field] == self.id())
    }

    /// Its ledger steps are held in order, up to some point, and each hold ends once and as the flow did.
    fn check_transfers(&self) -> Result<(), String> {
        let planned = self.steps.iter().filter(|step| step.participant.is_none());
        let planned: Vec<_> = planned.map(|step| books::sum(step.changes.clone())).collect();
        let told = |kind: &str| -> Vec<_> {
            let events = self.events("flow_id").filter(|event| event["type"] == kind);
            events.map(|event| books::sum(books::moved_by(&event["data"]))).collect()
        };
        let (held, ended) = (told("transfer.pending"), told(&format!("transfer.{}", text(&self.view["status"]))));
        let is_as_planned = if self.is_committed() { held == planned } else { planned.starts_with(&held) };
        require!(is_as_planned, "it held {held:?}, and was asked for {planned:?}");
        require!(
            ended == held && self.events("flow_id").count() == 2 * held.len(),
            "it held {held:?}, ended {ended:?}"
        );
        Ok(())
    }

    fn check_events(&self) -> Result<(), String> {
        let happenings = self.events("id").filter_map(|event| Some(text(&event["type"]).split_once('.')?.1));
        let told: Vec<_> = happenings.filter(|happening| *happening != "stuck").collect();
        let was_frozen = match self.steps[0].participant {
            Some(_) => self.first_answer(0, Some("freeze"), 200).is_some(),
            None => self.events("flow_id").next().is_some(),
        };
        let expected: &[_] = match (self.view["kind"] == "bank_transfer" && was_frozen, self.is_committed()) {
            (true, true) => &["frozen", "remitted", "settled", "committed"],
            (true, false) => &["frozen", "unfrozen", "rolled_back"],
            (false, true) => &["committed"],
            (false, false) => &["rolled_back"],
        };
        require!(told == expected, "its events are {told:?}, not {expected:?}");
        Ok(())
    }

    fn cancels(&self) -> impl Iterator<Item = &Delivery> {
        let ending = format!("{}/cancel", self.id());
        self.history.deliveries.iter().filter(move |delivery| delivery.request.target.ends_with(&ending))
    }

    fn check_replies(&self) -> Result<(), String> {
        for Delivery { request, reply, .. } in &self.history.deliveries {
            let Some(reply) = reply.as_ref().filter(|reply| reply.body["id"] == self.id()) else { continue };
            let (body, has_ended) = (&reply.body, reply.body["status"] != "pending");
            let stands = |field: &str| body[field].is_null() || body[field] == self.view[field];
            require!(stands("decision") && stands("reason"), "{request} was told {reply}");
            require!(!has_ended || stands("status"), "{request} was told {reply}");
            require!((reply.status == 200) == (has_ended || request.method == "GET"), "{request} was told {reply}");
        }
        let was_refused = self.view["reason"]["code"] == "refused";
        for reply in self.cancels().filter_map(|delivery| delivery.reply.as_ref()).filter(|reply| reply.is_definite()) {
            let fits = if reply.status == 409 { self.is_committed() || was_refused } else { !self.is_committed() };
            require!(fits && [200, 202, 409].contains(&reply.status), "a cancel was told {reply}");
        }
        Ok(())
    }

    fn has_its_reason(&self, ledger: &Replay) -> bool {
        let reason = &self.view["reason"];
        let at = text(&reason["branch_id"]).parse::<usize>().map_or(0, |branch| branch - 1);
        let (step, last_event) = (&self.steps[at], self.events("id").last().map_or(0, |it| number(&it["sequence"])));
        match text(&reason["code"]) {
            "refused" => [step.check, Some(step.act)].iter().any(|op| self.first_answer(at, *op, 409).is_some()),
            "cancelled" => self.cancels().next().is_some(),
            "timed_out" => {
                let default = (self.view["kind"] != "bank_transfer").then_some(DEFAULT_TIMEOUT_MS);
                let timeout = self.request.body["timeout_ms"].as_i64().or(default);
                let latest_ms = self.history.latest_ms_by(last_event as usize);
                timeout.zip(ms(&self.view["created_at"])).is_some_and(|(timeout, start)| start + timeout <= latest_ms)
            }
            "insufficient_funds" | "out_of_stock" if step.participant.is_none() => {
                ledger.was_short(&step.changes, self.first_event, last_event as usize)
            }
            "stale_fence" => step.is_fenced,
            "reply_missing" => step.lacks_reply,
            _ => false,
        }
    }

    pub fn note_paths(&self, world: &World) {
        let (kind, status) = (text(&self.view["kind"]), text(&self.view["status"]));
        for ending in ["committed", "rolled_back"] {
            world.reach(&format!("flow: {kind} {ending}"), status == ending);
        }
        for code in "cancelled insufficient_funds out_of_stock refused reply_missing stale_fence timed_out".split(' ') {
            world.reach(&format!("flow: rolled back as {code}"), self.view["reason"]["code"] == code);
        }
        world.reach("flow: stuck", self.events("id").any(|event| text(&event["type"]).ends_with(".stuck")));
        let is_refused = |delivery: &Delivery| delivery.reply.as_ref().is_some_and(|reply| reply.status == 409);
        world.reach("flow: a cancel comes too late", self.cancels().any(is_refused));
        for (at, step) in self.steps.iter().enumerate() {
            let (acts, undone) = (|| self.calls(at, Some(step.act)), self.first_answer(at, step.undo, 200));
            let is_overtaken =
                acts().any(|act| undone.zip(act.answer).is_some_and(|(undone, (acted, _))| undone < acted));
            world.reach("flow: an act arrives after its undo", is_overtaken);
            world.reach("flow: an act is done, and asked again", acts().filter_map(|it| it.answered(200)).count() > 1);
            world.reach("flow: a confirmation is refused", self.first_answer(at, step.confirm, 409).is_some());
        }
    }
}
