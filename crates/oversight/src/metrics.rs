//! Prometheus text. Traffic is this node's since it started; the rest is the database's, and the same on every node.

use std::fmt::{Display, Write};

use once::{
    Stop, Timestamp,
    meter::Counts,
    web::{Access, Call, Reply, Route},
};
use purchases::overview::Standing;

use crate::overview::Snapshot;

pub const ROUTES: &[Route] = &[Route::get(
    "/metrics",
    Access::Admin,
    |call| Box::pin(get(call)),
    |doc| {
        doc.summary("get_metrics", "Read the metrics").text_reply("text/plain", "Prometheus text");
    },
)];

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Each sample is what follows the metric's name, and a value.
    fn family<S: Display, V: Display>(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = (S, V)>,
    ) {
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
        for (series, value) in samples {
            let _ = writeln!(self.0, "{name}{series} {value}");
        }
    }

    fn gauge(&mut self, name: &str, help: &str, value: Option<impl Display>) {
        self.family(name, "gauge", help, value.map(|value| ("", value)));
    }
}

fn label(name: &str, text: &str) -> String {
    format!("{{{name}=\"{}\"}}", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn seconds(ms: i64) -> f64 {
    ms as f64 / 1e3
}

fn traffic(out: &mut Exposition, counts: &Counts) {
    let counters = [
        ("onceward_requests_total", "Requests answered, by route and status."),
        ("onceward_replays_total", "Requests answered from their idempotency key."),
        ("onceward_refusals_total", "Errors answered, by code."),
    ];
    for (name, help) in counters {
        out.family(name, "counter", help, counts.counter(name));
    }
    let histograms = [
        ("onceward_request_duration_seconds", "Time to answer a request, with any wait that it asked for."),
        (locks::WAIT_HISTOGRAM, "Time from asking for a lock to being granted it."),
        (locks::HOLD_HISTOGRAM, "Time for which a lock was held."),
    ];
    for (name, help) in histograms {
        out.family(name, "histogram", help, counts.histogram(name));
    }
}

fn work(out: &mut Exposition, snapshot: &Snapshot) {
    let Snapshot { events, outbox, webhooks, .. } = snapshot;
    let by_type = events.iter().map(|(kind, count)| (label("type", kind), count));
    out.family("onceward_events_total", "counter", "Events in the journal, by type.", by_type);
    out.gauge(
        "onceward_dead_letters",
        "Tasks that need an operator.",
        Some(outbox.iter().map(|it| it.dead_letters).sum::<i64>()),
    );
    let lanes = || outbox.iter().map(|lane| (label("lane", &lane.lane), lane));
    let help = "Tasks that are due, running or backing off.";
    out.family("onceward_outbox_depth", "gauge", help, lanes().map(|(label, lane)| (label, lane.depth)));
    let help = "How long the most overdue task has waited for its turn.";
    out.family(
        "onceward_outbox_age_seconds",
        "gauge",
        help,
        lanes().map(|(label, lane)| (label, seconds(lane.overdue_ms))),
    );

    let ended = |state: &str| {
        let of = |subject| events.get(&format!("{subject}.{state}"));
        ["transaction", "order", "bank_transfer"].into_iter().filter_map(of).sum::<i64>()
    };
    let states = [("pending", snapshot.pending_flows), ("stuck", snapshot.stuck_flows)];
    let states = states.into_iter().chain(["committed", "rolled_back"].map(|state| (state, ended(state))));
    out.family(
        "onceward_flows",
        "gauge",
        "Flows by state.",
        states.map(|(state, count)| (label("state", state), count)),
    );

    let hooks = || webhooks.iter().map(|webhook| (label("webhook", &webhook.name), webhook));
    let help = "Events that wait behind an earlier one of their customer or flow.";
    out.family("onceward_webhook_queued", "gauge", help, hooks().map(|(label, it)| (label, it.queued)));
    let help = "Age of the next event that a webhook has not taken up.";
    out.family("onceward_webhook_lag_seconds", "gauge", help, hooks().map(|(label, it)| (label, seconds(it.lag_ms))));
    out.family(
        "onceward_webhook_deliveries_total",
        "counter",
        "Events delivered.",
        hooks().map(|(label, it)| (label, it.delivered)),
    );
    out.family(
        "onceward_webhook_failures_total",
        "counter",
        "Attempts that failed.",
        hooks().map(|(label, it)| (label, it.failed)),
    );
    let ticked_at = seconds(snapshot.ticked_at.unwrap_or(Timestamp::EPOCH).ms());
    out.gauge(
        "onceward_last_tick_timestamp_seconds",
        "When the drainer last ticked, to half a minute.",
        Some(ticked_at),
    );
}

fn reconciliation(out: &mut Exposition, snapshot: &Snapshot, standing: &Standing) {
    let run = standing.last_reconciliation.as_ref();
    let open = [("apple", run.map_or(0, |run| run.unrepaired)), ("bank", snapshot.open_bank_differences)];
    let help = "Differences that the last App Store run left, and open ones with banks.";
    out.family(
        "onceward_reconciliation_differences",
        "gauge",
        help,
        open.map(|(with, count)| (label("with", with), count)),
    );
    let help = "Whether the last reconciliation with the App Store failed.";
    out.gauge("onceward_apple_reconciliation_failed", help, run.map(|run| i64::from(run.failed)));
    let help = "When the last reconciliation with the App Store ended.";
    out.gauge("onceward_apple_reconciliation_timestamp_seconds", help, run.map(|run| seconds(run.finished_at.ms())));
    out.gauge(
        "onceward_undefined_products",
        "Products that were bought and give nothing yet.",
        Some(standing.undefined_products),
    );
}

fn books(out: &mut Exposition, Snapshot { audit, archive, .. }: &Snapshot) {
    out.gauge("onceward_audit_up", "Whether the audit ledger can be read.", Some(i64::from(audit.error.is_none())));
    out.gauge("onceward_audit_lag_seconds", "Age of the next event for the audit ledger.", audit.lag_ms.map(seconds));
    let last = audit.last_verification.as_ref();
    out.gauge(
        "onceward_audit_problems",
        "Problems that the last verification named.",
        last.map(|it| it.problems.len()),
    );
    let ended_at = last.and_then(|it| it.finished_at).map(|at| seconds(at.ms()));
    out.gauge("onceward_audit_verified_timestamp_seconds", "When the last verification ended.", ended_at);
    out.gauge("onceward_archive_lag_seconds", "Age of the next event for the archive.", archive.lag_ms.map(seconds));
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let counts = call.node.counts().await;
    let (snapshot, standing) =
        call.node.read(|tx| Ok((Snapshot::take(&call.node, tx)?, purchases::overview::standing(tx)?))).await?;
    let mut out = Exposition::default();
    traffic(&mut out, &counts);
    work(&mut out, &snapshot);
    books(&mut out, &snapshot);
    reconciliation(&mut out, &snapshot, &standing);
    Ok(Reply::text(200, "text/plain; version=0.0.4; charset=utf-8", out.0))
}
