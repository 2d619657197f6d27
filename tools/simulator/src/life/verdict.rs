//! What must hold once the faults have stopped and one more reconciliation has run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    plan::{Life, Moment},
    telling,
};
use crate::{
    message::{items, text},
    run::SETTLE_MS,
    stage::{DAY_MS, RECONCILIATIONS, Stage},
    world::START_MS,
};

pub type Verdict<T = ()> = Result<T, String>;

const TEST_ACCESS_MS: i64 = 7 * DAY_MS;

/// What a story expects.
#[derive(Default)]
pub struct Ending {
    pub holders: Vec<Holder>,
    pub lives: Vec<Life>,
    /// Each `customer.*` and `purchase.transferred` event that it brings about.
    pub events: Vec<&'static str>,
    pub errands: Vec<Errand>,
}

/// A customer as they must end up.
pub struct Holder {
    pub id: String,
    pub lives: Vec<Life>,
    /// By hand.
    pub granted: &'static [&'static str],
    /// Beyond what the lives are worth.
    pub coins: i64,
}

/// A run that was started among the faults, where it may fail. It is started again after them.
pub struct Errand {
    pub kind: &'static str,
    pub body: Value,
    pub first_path: String,
    /// A JSON pointer, and what a run that is done has there.
    pub shows: (&'static str, Value),
    pub must_fail: bool,
}

impl Ending {
    pub fn of(holders: impl Into<Vec<Holder>>, lives: impl Into<Vec<Life>>) -> Self {
        Self { holders: holders.into(), lives: lives.into(), ..Self::default() }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.holders.extend(other.holders);
        self.lives.extend(other.lives);
        self.events.extend(other.events);
        self.errands.extend(other.errands);
        self
    }
}

impl Holder {
    pub fn of(id: &str, lives: &[&Life]) -> Self {
        Self { id: id.into(), lives: lives.iter().copied().cloned().collect(), granted: &[], coins: 0 }
    }

    pub fn plus(self, coins: i64) -> Self {
        Self { coins, ..self }
    }

    async fn check(&self, stage: &Stage, at: Moment) -> Verdict {
        let (Self { id, lives, granted, coins }, shown) = (self, stage.customer(&self.id).await);
        let entitlements = shown["entitlements"].as_object().into_iter().flatten();
        let active: BTreeSet<_> = entitlements.filter(|(_, it)| it["active"] == true).map(|(name, _)| name).collect();
        let access: BTreeSet<_> = lives.iter().flat_map(|it| it.access(at)).chain(granted.iter().copied()).collect();
        expect(&format!("the access of {id}"), json!(active), json!(access))?;

        for (asset, environment, more) in [("coins", "Production", *coins), ("coins.sandbox", "Sandbox", 0)] {
            let bought: i64 = lives.iter().filter(|life| life.environment == environment).map(Life::coins).sum();
            let balance = shown["balances"][asset].as_i64().unwrap_or(0);
            expect(&format!("the {asset} of {id}"), json!(balance), json!(bought + more))?;
        }

        let fields = ["state", "auto_renew", "offer_type", "ownership", "environment"];
        let listed = items(&shown["subscriptions"]).iter();
        let listed = listed.map(|it| (text(&it["transaction_id"]), json!(fields.map(|field| &it[field]))));
        let latest = lives.iter().filter_map(|life| {
            let period = life.latest_period()?;
            let offer_type = period.offer.map(|offer| offer as u8);
            Some((
                period.id.to_string(),
                json!([life.state(at), life.renews(), offer_type, life.ownership, life.environment]),
            ))
        });
        expect(&format!("the subscriptions of {id}"), listed.collect(), latest.collect())
    }
}

impl Errand {
    pub async fn start(stage: &Stage, kind: &'static str, body: Value, shows: (&'static str, Value)) -> Self {
        Self { kind, first_path: stage.start(kind, body.clone()).await, body, shows, must_fail: false }
    }

    async fn repeat(&self, stage: &Stage) -> Verdict {
        let run = stage.ended(&stage.start(self.kind, self.body.clone()).await).await;
        if self.must_fail {
            return expect(&format!("the status of {run}"), run["status"].clone(), json!("failed"));
        }
        let (pointer, expected) = self.shows.clone();
        expect(&format!("{pointer} of {run}"), json!(succeeded(&run)?.pointer(pointer)), expected)
    }
}

pub fn expect(what: &str, actual: Value, expected: Value) -> Verdict {
    if actual == expected { Ok(()) } else { Err(format!("{what}: the product has {actual}, the model {expected}")) }
}

fn succeeded(run: &Value) -> Verdict<&Value> {
    if run["status"] == "done" && run["unrepaired"] == 0 { Ok(run) } else { Err(format!("with no fault, {run}")) }
}

pub async fn reach(stage: &Stage, ending: &Ending) -> Verdict {
    for errand in &ending.errands {
        stage.ended(&errand.first_path).await;
        errand.repeat(stage).await?;
    }
    for run in items(&stage.get(RECONCILIATIONS).await["data"]) {
        stage.ended(&format!("{RECONCILIATIONS}/{}", text(&run["id"]))).await;
    }
    succeeded(&stage.reconcile().await)?;
    // Where the clock has jumped this far, only another week tells which Sandbox purchases are over.
    let tests_are_over = stage.world.now_ms() > START_MS + TEST_ACCESS_MS - DAY_MS;
    if tests_are_over {
        stage.skip(TEST_ACCESS_MS);
        stage.sleep(SETTLE_MS).await;
    }
    let at = Moment { now_ms: stage.world.now_ms(), tests_are_over };
    customers(stage, ending, at).await?;
    nothing_is_left_to_find(stage, ending).await?;
    telling::check(ending, &stage.events(), at)?;

    if ending.lives.iter().any(|life| life.environment == "Sandbox") {
        // The fresh signatures that a reconciliation gets must not prolong them.
        stage.skip(TEST_ACCESS_MS - DAY_MS);
        succeeded(&stage.reconcile().await)?;
        stage.skip(2 * DAY_MS);
        customers(stage, ending, Moment { now_ms: stage.world.now_ms(), tests_are_over: true }).await?;
    }
    expect("dead letters", stage.get("/v1/admin/dead-letters").await["data"].take(), json!([]))
}

async fn customers(stage: &Stage, ending: &Ending, at: Moment) -> Verdict {
    for holder in &ending.holders {
        holder.check(stage, at).await?;
    }
    Ok(())
}

async fn nothing_is_left_to_find(stage: &Stage, ending: &Ending) -> Verdict {
    let (told, further) = (stage.events().len(), stage.reconcile().await);
    expect("a further reconciliation's differences", succeeded(&further)?["differences"].clone(), json!([]))?;
    for errand in &ending.errands {
        errand.repeat(stage).await?;
    }
    let mut events = stage.events().split_off(told);
    events.retain(|event| !matches!(text(&event["type"]), "reconciliation.done" | "import.done"));
    expect("the events of further runs", events.into(), json!([]))
}
