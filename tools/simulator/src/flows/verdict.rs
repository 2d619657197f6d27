//! Waits for all to end once the faults have stopped, reads it back, and judges it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    books::{self, Gains, Replay},
    conduct::Flow,
    lock_history,
    plan::{self, number},
    setting::BANKS,
    webhooks, work,
};
use crate::{
    history::{Delivery, History, Step},
    message::{Reply, Request, items, text},
    stage::Stage,
    world::World,
};

/// A pause, the longest back-off, and then a queue of flows behind one lock.
const PATIENCE_MS: i64 = 300_000;
/// The longest that a request or a call can be on its way.
const STRAGGLERS_MS: i64 = 20_000;

/// `bought` is what accounts have gained by purchases. Returns how the run ended, without what a retry may rightly change.
pub async fn reach(stage: &Stage, bought: Gains) -> Result<Value, String> {
    stage.sleep(STRAGGLERS_MS).await;
    come_to_rest(stage).await?;
    stage.world.note("the audit begins");
    check_statements(stage).await?;
    if stage.world.has_audit.get() {
        check_audit_ledger(stage).await?;
    }
    if stage.world.has_webhook.get() {
        come_to_rest(stage).await?;
        webhooks::check(stage, &read_feed(stage).await).await?;
    }
    let (flows, balances) = (list(stage, "/v1/admin/flows?").await, list(stage, "/v1/balances?").await);
    let dead_letters = list(stage, "/v1/admin/dead-letters?").await;
    require!(dead_letters.is_empty(), "there are dead letters: {}", json!(dead_letters));
    let feed = read_feed(stage).await;
    let (world, history) = (&stage.world, stage.world.history.borrow());
    lock_history::check(world, &history)?;
    let (ledger, found) = (Replay::of(&feed)?, books::found(world.services(), &balances)?);
    let expected = books::sum(judge_requests(world, &history, &flows, &ledger)?.into_iter().chain(bought));
    world.reach("ledger: a refund takes back what was spent", ledger.has_had_a_debt);
    for account in expected.keys().chain(found.keys()) {
        let [has, should, told] = [&found, &expected, &ledger.balances].map(|it| it.get(account).copied().unwrap_or(0));
        // Coins are for the verdict on lives.
        require!(
            has == should || account.contains(":coins"),
            "{account} has gained {has}, and should have gained {should}"
        );
        require!(account.contains('/') || told == has, "{account} has {has}, and its events give {told}");
    }
    let endings: Vec<_> = flows.iter().map(|flow| [&flow["status"], &flow["reason"]]).collect();
    Ok(json!({"flows": endings, "books": found}))
}

async fn list(stage: &Stage, target: &str) -> Vec<Value> {
    items(&stage.get(&format!("{target}limit=1000")).await["data"]).to_vec()
}

/// The events as they read now, which for an erased customer is not as they read at first.
async fn read_feed(stage: &Stage) -> Vec<Value> {
    let mut feed = Vec::new();
    while feed.len() < stage.world.history.borrow().feed.len() {
        let page = list(stage, &format!("/v1/events?after={}&", feed.len())).await;
        assert!(!page.is_empty(), "the feed has lost the events after {}", feed.len());
        feed.extend(page);
    }
    feed
}

pub async fn come_to_rest(stage: &Stage) -> Result<(), String> {
    let end_ms = stage.world.executor.elapsed_ms() + PATIENCE_MS;
    while let Some(unrest) = unrest(stage).await {
        require!(stage.world.executor.elapsed_ms() < end_ms, "{unrest}");
        stage.sleep(5_000).await;
    }
    Ok(())
}

async fn unrest(stage: &Stage) -> Option<String> {
    if stage.world.executor.has_paused() {
        return Some("an instance stays paused".into());
    }
    if let Some(flow) = list(stage, "/v1/admin/flows?status=pending&").await.pop() {
        return Some(format!("a flow does not end: {flow}"));
    }
    if let Some(lock) = list(stage, "/v1/admin/locks?").await.pop() {
        return Some(format!("a lock stays: {lock}"));
    }
    if let Some(account) = list(stage, "/v1/balances?").await.iter().find(|account| account["held"] != 0) {
        return Some(format!("money stays held: {account}"));
    }
    let owed = stage.world.has_webhook.get().then(|| webhooks::owed(stage)).flatten();
    owed.map(|event| format!("the webhook never got {event}"))
}

/// The banks are honest, so nothing may stand as a difference.
async fn check_statements(stage: &Stage) -> Result<(), String> {
    for bank in BANKS {
        let started = stage.ask(work::fetch_statement(bank)).await;
        let statement = stage.ended(&format!("/v1/admin/statements/{}", text(&started["id"]))).await;
        require!(statement["status"] == "done" && statement["matched"] == statement["lines"], "{bank}: {statement}");
    }
    let open = list(stage, "/v1/admin/bank-differences?").await;
    require!(open.is_empty(), "there are differences with honest banks: {}", json!(open));
    let has_repaired = list(stage, "/v1/admin/statements?").await.iter().any(|it| number(&it["repaired"]) > 0);
    stage.world.reach("flow: a statement stands in for an answer", has_repaired);
    Ok(())
}

async fn check_audit_ledger(stage: &Stage) -> Result<(), String> {
    let path = |run: &Value| format!("/v1/admin/audit/verifications/{}", text(&run["id"]));
    let (events, last) = (stage.events().len() as i64, stage.ask(work::verify_books()).await);
    let last = stage.ended(&path(&last)).await;
    require!(last["ok"] == true && number(&last["checked"]) >= events, "the last verification gives {last}");
    for event in stage.events().iter().filter(|event| text(&event["type"]).starts_with("audit.")) {
        let run = stage.get(&path(&event["data"])).await;
        // One that met faults may say so, but must not take them for damage.
        let is_clean = items(&run["problems"]).iter().all(|problem| problem["kind"] == "audit_away");
        require!(is_clean, "a verification found damage: {run}");
        stage.world.reach("audit: a verification passes during the run", run["ok"] == true && run["id"] != last["id"]);
        stage.world.reach("audit: a verification gives up", run["ok"] == false);
    }
    Ok(())
}

/// All the copies of one keyed request.
struct Asked<'a> {
    request: &'a Request,
    replies: Vec<&'a Reply>,
    /// How many events there were when the first arrived, and when the last left.
    events: (usize, usize),
}

fn by_key(history: &History) -> impl Iterator<Item = Asked<'_>> {
    let (mut asked, mut told) = (BTreeMap::new(), 0);
    for moment in &history.moments {
        match &moment.step {
            Step::Transaction { events, .. } => told = events.end,
            Step::Arrive(number) | Step::Leave(number) => {
                let Delivery { request, reply, .. } = &history.deliveries[*number];
                // A device's keys are ignored.
                let Some(key) = request.key.as_ref().filter(|_| !request.by_device) else { continue };
                let same = asked.entry(key).or_insert(Asked { request, replies: Vec::new(), events: (told, told) });
                same.events.1 = told;
                let reply = reply.as_deref().filter(|it| it.is_definite() && matches!(moment.step, Step::Leave(_)));
                same.replies.extend(reply);
            }
            Step::Note(_) => {}
        }
    }
    asked.into_values()
}

/// Returns whether each hold that a client tried to end was committed. Each gets one try, so only its deadline can refuse.
fn judge_endings_of_holds(history: &History) -> Result<BTreeMap<&str, bool>, String> {
    let mut holds = BTreeMap::new();
    for Delivery { request, reply, .. } in &history.deliveries {
        let ["transfers", id, ending] = request.segments()[..] else { continue };
        let Some(reply) = reply.as_ref().filter(|reply| reply.is_definite()) else { continue };
        let has_expired = || history.feed.iter().any(|it| it["data"]["id"] == id && it["data"]["expired"] == true);
        let is_committed = ending == "commit" && reply.status == 200;
        let fits = reply.status == 200 || (ending == "commit" && reply.body["code"] == "hold_expired" && has_expired());
        require!(fits && *holds.entry(id).or_insert(is_committed) == is_committed, "{request} was told {reply}");
    }
    Ok(holds)
}

/// Returns what each account should have gained.
fn judge_requests(world: &World, history: &History, views: &[Value], ledger: &Replay) -> Result<Gains, String> {
    let (calls, mut changes, mut ids) = (world.services().calls.borrow(), Vec::new(), BTreeSet::new());
    let holds = judge_endings_of_holds(history)?;
    for Asked { request, replies, events: (first_event, last_event) } in by_key(history) {
        let Some(reply) = replies.first() else { continue };
        require!(replies.iter().filter(|it| !it.replayed).count() <= 1, "{request} was answered afresh twice");
        if let Some(steps) = plan::steps(request) {
            let id = &reply.body["id"];
            let view = views.iter().find(|view| view["id"] == *id).ok_or(format!("{request} has no flow: {reply}"))?;
            require!(replies.iter().all(|it| it.body["id"] == *id) && ids.insert(text(id)), "{request} has no one id");
            let flow = Flow { request, steps, view, first_event, history, calls: &calls };
            flow.check(ledger).map_err(|problem| format!("{problem}\n  in {request}\n  which ended as {view}"))?;
            flow.note_paths(world);
            changes.extend(flow.steps.iter().filter(|_| flow.is_committed()).flat_map(|step| step.changes.clone()));
        } else if let Some(asked) = plan::changes(request) {
            require!(replies.iter().all(|it| it.body == reply.body), "{request} has two answers");
            match (reply.status, text(&reply.body["code"])) {
                (201, _) if request.body["hold"].is_object() => {
                    changes.extend(asked.into_iter().filter(|_| holds.get(text(&reply.body["id"])) == Some(&true)));
                }
                (201, _) => changes.extend(asked),
                (422, "stale_fence") => {}
                (422, "insufficient_funds" | "out_of_stock") if ledger.was_short(&asked, first_event, last_event) => {}
                _ => return Err(format!("{request} was refused for no reason: {reply}")),
            }
        }
    }
    require!(ids.len() == views.len(), "{} flows were asked for, and there are {}", ids.len(), views.len());
    Ok(books::sum(changes))
}
