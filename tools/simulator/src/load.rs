//! Measures an import and a day's reconciliation of many subscribers, with live receipts arriving meanwhile.
//!
//! Work takes no virtual time, so that clock shows only the waits: for Apple, its limits and the outbox.

use std::{
    cell::{Cell, RefCell},
    fmt::{self, Write},
    rc::Rc,
    time::Duration,
};

use futures::future::join;
use serde_json::{Value, json};

use crate::{
    message::Request,
    stage::{Stage, period, renewal_info},
    world::{Start, apple},
};

/// Monthly subscribers, so one in this many renews each day. All those notifications are lost.
const RENEWS_ONE_IN: usize = 30;
const LIVE_EVERY_MS: i64 = 5_000;
const IDLE_MS: i64 = 300_000;

pub struct Phase {
    pub name: &'static str,
    /// The run as the API shows it at its end.
    pub run: Value,
    pub virtual_ms: i64,
    /// Calls that were over Apple's limits.
    pub refused: usize,
    /// The longest virtual wait for a signed receipt, and for a legacy one, which shares the outbox with the run.
    pub slowest_live_ms: [i64; 2],
    /// The real time for which each commit held the write lock, in order of length.
    pub locked: Vec<Duration>,
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, run, virtual_ms, refused, slowest_live_ms: [signed_ms, legacy_ms], locked } = self;
        let [median, p99] = [50, 99].map(|percent| locked[locked.len() * percent / 100]);
        write!(out, "{name}: {} virtual s, ", virtual_ms / 1_000)?;
        if !run.is_null() {
            write!(out, "{} calls, {refused} over the limit, {} repaired; ", run["calls_to_apple"], run["repaired"])?;
        }
        write!(out, "slowest receipt {signed_ms} ms signed, {legacy_ms} ms legacy; ")?;
        write!(out, "{} commits held the lock for a median {median:.1?}, p99 {p99:.1?}", locked.len())
    }
}

/// Returns an idle spell to compare with, the import and the reconciliation.
pub fn measure(customers: usize) -> Result<Vec<Phase>, String> {
    let (stage, phases) = (Stage::quiet("keep", Start::OnDisk), Rc::new(RefCell::new(Vec::new())));
    stage.world.lock_times.replace(Some(Vec::new()));
    let measured = phases.clone();
    let report = stage.play(async move |stage| {
        let (ids, mut file) = ((1..=customers).map(|number| number * 10), "customer_id,transaction_id\n".to_owned());
        stage.put("/v1/admin/products/pro", json!({"entitlements": ["pro"], "credits": {"coins": 10}})).await;
        for id in ids.clone() {
            let first = period(id, 0, "pro", -29..1);
            stage.apple().record(&id.to_string(), &first, Some(&renewal_info(&first)));
            writeln!(file, "user-{id},{id}").expect("a string takes any write");
        }
        let idle = phase(stage, "idle", async {
            stage.sleep(IDLE_MS).await;
            Value::Null
        });
        let (idle, import) = (idle.await, phase(stage, "import", stage.import(&file)).await);
        for id in ids.step_by(RENEWS_ONE_IN) {
            let second = period(id, 1, "pro", 1..31);
            stage.apple().record(&id.to_string(), &second, None);
            stage.notification("DID_RENEW", &second, Some(&renewal_info(&second)));
        }
        // Showing every difference at each poll would cost more than the run does.
        let path = format!("{}?limit=1", stage.start_reconciliation().await);
        measured.replace(vec![idle, import, phase(stage, "reconciliation", stage.ended(&path)).await]);
    });
    report.failure.map_or_else(|| Ok(phases.take()), Err)
}

async fn phase(stage: &Stage, name: &'static str, work: impl Future<Output = Value>) -> Phase {
    let (world, ended_ms) = (&stage.world, Cell::new(None));
    let began_ms = world.executor.elapsed_ms();
    let work = async {
        let run = work.await;
        ended_ms.set(Some(world.executor.elapsed_ms()));
        run
    };
    let (run, slowest_live_ms) = join(work, live_receipts(stage, || ended_ms.get().is_none())).await;
    if !run.is_null() && (run["status"] != "done" || run["unrepaired"] != 0) {
        world.violate(format!("the {name} ended as {run}"));
    }
    let mut locked = world.lock_times.replace(Some(Vec::new())).unwrap_or_default();
    locked.sort();
    let refused = std::mem::take(&mut world.api().limits.borrow_mut().refused);
    Phase { name, run, virtual_ms: ended_ms.get().unwrap_or(began_ms) - began_ms, refused, slowest_live_ms, locked }
}

/// One customer restores again and again, so that the number of accounts stays as it is.
async fn live_receipts(stage: &Stage, goes_on: impl Fn() -> bool) -> [i64; 2] {
    let (mut bought, mut slowest_ms) = (period(1, 0, "pro", -1..29), [0; 2]);
    let elapsed_ms = || stage.world.executor.elapsed_ms();
    stage.apple().record("live", &bought, None);
    while goes_on() {
        bought["signedDate"] = stage.world.now_ms().into();
        let contents = json!({"status": 0, "bundle_id": sandbox::BUNDLE_ID, "transactions": []});
        let body = json!({"customer_id": "live", "receipt": apple::receipt(&contents)});
        let legacy = Request { wait_seconds: Some(60), ..Request::new("POST", "/v1/receipts", body) };
        for (slowest_ms, request) in slowest_ms.iter_mut().zip([crate::stage::receipt("live", &bought), legacy]) {
            let sent_ms = elapsed_ms();
            stage.ask(request).await;
            *slowest_ms = (elapsed_ms() - sent_ms).max(*slowest_ms);
        }
        stage.sleep(LIVE_EVERY_MS).await;
    }
    slowest_ms
}
