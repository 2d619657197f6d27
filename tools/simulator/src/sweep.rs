//! For one kind of request: strikes its first port call, then its second, and so on through the work that it sets off.
//! The client retries, and each run must end as the clean one did.

use std::{cell::RefCell, rc::Rc};

use serde_json::{Value, json};

use crate::{
    Report,
    flows::{self, Gains},
    life,
    message::{Request, text},
    random::Random,
    run::{check_tokens, play},
    stage::Stage,
    work::{Clients, FIRST_REQUEST, Sample},
    world::{
        Setup, Start, World,
        faults::{Blow, Port},
    },
};

const SETUP: Setup =
    Setup { instances_a_component: 1, environment: "Xcode", restore_policy: "keep", start: Start::Migrated };
/// Calls are counted for this long, which covers the tasks that a request starts and ends before the first tick.
const COUNTING_MS: i64 = 4_000;
/// One fault can cost a lease, or leave a waiter's token for its minute.
const SETTLE_MS: i64 = 70_000;

/// The place among the port calls, and what befalls that one.
type Aim = Option<(usize, Blow)>;

struct Trial {
    report: Report,
    calls: Vec<Port>,
    /// The reply that the client ended with, and then the audit's.
    outcome: Vec<Value>,
}

/// Those that the model judges too.
pub fn kinds() -> Vec<&'static str> {
    samples(&Clients::new(&World::new(SETUP, Random::new(0)))).map(|sample| sample.name).collect()
}

/// Those that only lives send. They need signatures, so each trial is slower.
pub fn life_kinds() -> Vec<&'static str> {
    life::samples::all().into_iter().map(|(name, _)| name).collect()
}

/// Those of flows and locks.
pub fn flow_kinds() -> Vec<&'static str> {
    flows::samples::all().into_iter().map(|sample| sample.name).collect()
}

/// Tries at most `most` faults at commits, which matter most, and as many at other calls. Returns how many it tried, or
/// the history of the first that mattered.
pub fn sweep(kind: &'static str, most: usize) -> Result<usize, String> {
    let clean = trial(kind, None);
    if clean.report.failure.is_some() {
        return Err(format!("{}in the clean run of {kind:?}", clean.report));
    }
    let aims = clean.calls.iter().enumerate().flat_map(|(place, port)| port.blows().iter().map(move |it| (place, *it)));
    let (at_commits, others) = aims.partition(|(place, _)| clean.calls[*place] == Port::Commit);
    let aims = [spread(at_commits, most), spread(others, most)].concat();
    for &(place, blow) in &aims {
        let Trial { report, outcome, .. } = trial(kind, Some((place, blow)));
        let context = format!("when {kind:?} {blow} port call {place}");
        if report.failure.is_some() {
            return Err(format!("{report}{context}"));
        }
        if outcome != clean.outcome {
            let same = outcome.iter().zip(&clean.outcome).take_while(|(struck, clean)| struck == clean).count();
            let (struck, clean) = (json!(outcome.get(same)), json!(clean.outcome.get(same)));
            return Err(format!("{report}FAILED {context}\n  it ends with      {struck}\n  the clean run has {clean}"));
        }
    }
    Ok(aims.len())
}

/// One from each stretch. A fixed stride could fall on the same kind of blow every time.
fn spread<T: Clone>(all: Vec<T>, most: usize) -> Vec<T> {
    let random = Random::new(all.len() as u64);
    all.chunks(all.len().div_ceil(most).max(1)).map(|stretch| random.pick(stretch)).collect()
}

fn samples(clients: &Clients) -> impl Iterator<Item = Sample> {
    clients.subjects.iter().flat_map(|subject| subject.samples(clients))
}

/// Every trial has the same seed, so it is the clean run up to its one fault.
fn trial(kind: &'static str, aim: Aim) -> Trial {
    if let Some(sample) = flows::samples::all().into_iter().find(|sample| sample.name == kind) {
        return flow_trial(sample, aim);
    }
    match life::samples::all().into_iter().find(|(name, _)| *name == kind) {
        Some((_, request)) => staged_trial(request, aim),
        None => judged_trial(kind, aim),
    }
}

/// Also returns the port calls that were made meanwhile.
async fn strike<T>(world: &World, aim: Aim, request: impl Future<Output = T>) -> (T, Vec<Port>) {
    world.faults.aim.set(aim);
    world.faults.counted.replace(Some(Vec::new()));
    let count = async {
        world.executor.sleep(COUNTING_MS).await;
        world.faults.counted.take().unwrap_or_default()
    };
    futures::future::join(request, count).await
}

/// The model does not know these requests, so the clean run is their only judge.
fn staged_trial(request: Request, aim: Aim) -> Trial {
    let seen = Rc::new(RefCell::default());
    let noted = seen.clone();
    let report = Stage::quiet("keep", Start::Migrated).play(async move |stage| {
        life::samples::prepare(stage).await;
        let (mut reply, calls) = strike(&stage.world, aim, stage.ask(request.clone())).await;
        stage.sleep(SETTLE_MS).await;
        check_tokens(&stage.world);
        if reply.get("calls_to_apple").is_some() {
            reply = stage.get(&format!("{}/{}", request.target, text(&reply["id"]))).await;
            if reply["status"] != "done" {
                stage.world.violate(format!("the run is not done: {reply}"));
            }
            // A call that fails is made again.
            reply["calls_to_apple"].take();
        }
        let mut outcome = vec![masked(&reply)];
        for target in life::samples::audit() {
            outcome.push(masked(&stage.get(&target).await));
        }
        noted.replace((calls, outcome));
    });
    let (calls, outcome) = seen.take();
    Trial { report, calls, outcome }
}

fn flow_trial(Sample { before, request, .. }: Sample, aim: Aim) -> Trial {
    let seen = Rc::new(RefCell::default());
    let noted = seen.clone();
    let world = World::new(SETUP, Random::new(0));
    world.has_audit.set(request.target.starts_with("/v1/admin/audit/"));
    let report = Stage::with_services(world).play(async move |stage| {
        flows::setting::open(stage, flows::setting::POCKET_MONEY).await;
        let mut earlier = Value::Null;
        for request in before {
            earlier = stage.ask(request).await;
        }
        let (_, calls) = strike(&stage.world, aim, stage.ask(flows::samples::fill(request, &earlier))).await;
        match flows::verdict::reach(stage, Gains::new()).await {
            Ok(ending) => drop(noted.replace((calls, vec![ending]))),
            Err(problem) => stage.world.violate(problem),
        }
    });
    let (calls, outcome) = seen.take();
    Trial { report, calls, outcome }
}

fn judged_trial(kind: &'static str, aim: Aim) -> Trial {
    let start = if kind == FIRST_REQUEST { Start::Empty } else { Start::Migrated };
    let (world, seen) =
        (World::new(Setup { start, ..SETUP }, Random::new(0)), Rc::new(RefCell::new((Value::Null, Vec::new()))));
    let noted = seen.clone();
    let report = play(&world, SETTLE_MS, async move |clients| {
        let Sample { before, request, .. } =
            samples(&clients).find(|it| it.name == kind).expect("it is one of `kinds`");
        let (world, mut id) = (&clients.world, Value::Null);
        for request in before {
            id = clients.ask(request).await.body["id"].clone();
        }
        let request = Request { target: request.target.replace("{id}", text(&id)), ..request };
        let (reply, calls) = strike(world, aim, clients.ask(request)).await;
        // The status may differ, since a PUT that had landed is 200 and not 201. The judge has checked it.
        noted.replace((reply.body.clone(), calls));
    });
    let (reply, calls) = seen.take();
    let outcome = [&reply].into_iter().chain(report.audit.iter().map(|reply| &reply.body)).map(masked).collect();
    Trial { report, calls, outcome }
}

/// Without what a retry may rightly change: times, and ids that are drawn at random.
fn masked(value: &Value) -> Value {
    let is_uuid = |text: &str| text.len() == 36 && text.matches('-').count() == 4;
    match value {
        Value::String(it)
            if is_uuid(it)
                || it.starts_with("evt_")
                || it.contains("erased-")
                || it.parse::<jiff::Timestamp>().is_ok() =>
        {
            json!("…")
        }
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, masked(field))).collect(),
        other => other.clone(),
    }
}
