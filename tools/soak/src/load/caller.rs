//! One client, which behaves as docs/api.md asks: the same request with the same key, until there is an answer.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, bail, ensure};
use harness::{Answer, Client, at_once, eventually};
use serde_json::Value;

use super::{Progress, Record};

/// Each request has a marker between these. It is both its key and its request id, so it is stored and also echoed.
pub const MARKER_START: &str = "soak_";
pub const MARKER_END: char = '_';
const PASSING_TROUBLES: [&str; 3] = ["storage_busy", "storage_unavailable", "overloaded"];

/// A request and its answer.
pub struct Exchange {
    pub marker: String,
    path: String,
    body: String,
    pub status: u16,
    reply: String,
}

pub struct Caller<'a> {
    pub random: fastrand::Rng,
    pub record: Record,
    app: Client,
    number: usize,
    markers: usize,
    progress: &'a Progress,
}

impl<'a> Caller<'a> {
    pub fn new(app: Client, number: usize, seed: u64, progress: &'a Progress) -> Self {
        let random = fastrand::Rng::with_seed(seed.rotate_left(32) ^ number as u64);
        Self { random, record: Record::default(), app, number, markers: 0, progress }
    }

    pub fn new_marker(&mut self) -> String {
        self.markers += 1;
        format!("{MARKER_START}{}x{}{MARKER_END}", self.number, self.markers)
    }

    pub fn post(&mut self, path: &str, body: &Value, statuses: &[u16]) -> anyhow::Result<Value> {
        let (marker, body) = (self.new_marker(), body.to_string());
        // Some go twice at once, as they do from a client that has lost patience.
        let copies = if self.random.u8(..5) == 0 { 2 } else { 1 };
        let mut answers = at_once(copies, |_| self.insist("POST", path, &marker, &body, copies == 1));
        let Answer { status, text, json, .. } = answers.remove(0)?;
        ensure!(statuses.contains(&status), "{path} answered {marker} with {status} {text}");
        let exchange = Exchange { marker, path: path.into(), body, status, reply: text };
        answers.into_iter().try_for_each(|twin| exchange.check_same(&twin?))?;
        self.record.exchanges.push(exchange);
        Ok(json)
    }

    /// The customer's id is a marker too.
    pub fn sign_up(&mut self) -> anyhow::Result<Value> {
        let id = self.new_marker();
        self.insist("PUT", &format!("/v1/customers/{id}"), &id, "{}", true)?.with_status(200)
    }

    fn insist(&self, method: &str, path: &str, marker: &str, body: &str, is_alone: bool) -> anyhow::Result<Answer> {
        let (app, progress, mut tries) = (marked(&self.app, marker), self.progress, 0);
        let answer = eventually(&format!("an answer to {marker} from {path}"), || {
            tries += 1;
            match app.send(method, path, body) {
                Ok(answer) if answer.status < 500 => Some(Ok(answer)),
                Ok(answer) => self.note_trouble(&answer).err().map(Err),
                Err(cause) => progress.has_failed.load(Relaxed).then_some(Err(cause)),
            }
        })??;
        progress.answered.fetch_add(1, Relaxed);
        progress.retried.fetch_add((tries > 1).into(), Relaxed);
        if is_alone && answer.replayed() {
            ensure!(tries > 1, "{marker} was new, and its answer is a replay");
            progress.landed_unheard.fetch_add(1, Relaxed);
        }
        Ok(answer)
    }

    fn note_trouble(&self, answer: &Answer) -> anyhow::Result<()> {
        let code = answer.json["code"].as_str().unwrap_or_default();
        let is_clear =
            answer.status == 503 && PASSING_TROUBLES.contains(&code) && answer.header("retry-after").is_some();
        if !is_clear || self.progress.has_failed.load(Relaxed) {
            bail!("the app answered {} {}", answer.status, answer.text);
        }
        self.progress.storage_failures.fetch_add((code == "storage_unavailable").into(), Relaxed);
        Ok(())
    }
}

impl Exchange {
    /// The app must know the request, and answer as it did at first.
    pub fn replay(&self, app: &Client) -> anyhow::Result<()> {
        let send = || marked(app, &self.marker).send("POST", &self.path, &self.body);
        let answer =
            eventually("a replay", || Some(send()).filter(|it| !it.as_ref().is_ok_and(|it| it.status == 503)))??;
        // Apple sends no key. The balances show that its notifications were kept.
        let has_key = !self.path.starts_with("/v1/apple");
        ensure!(answer.replayed() == has_key, "{} was acknowledged by {}, and then forgotten", self.marker, self.path);
        self.check_same(&answer)
    }

    fn check_same(&self, again: &Answer) -> anyhow::Result<()> {
        let is_same = if [self.status, again.status].contains(&202) {
            // It is shown as it stands now.
            let first: Value = serde_json::from_str(&self.reply).context("a reply is not JSON")?;
            first["id"].is_string() && first["id"] == again.json["id"]
        } else {
            (self.status, &self.reply) == (again.status, &again.text)
        };
        let Self { marker, status, reply, .. } = self;
        ensure!(is_same, "{marker} was answered {status} {reply}, and also {} {}", again.status, again.text);
        Ok(())
    }
}

fn marked(app: &Client, marker: &str) -> Client {
    app.key(marker).with("x-request-id", marker)
}
