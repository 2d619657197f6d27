//! Gets a statement from the bank itself: on request, and each day.

use std::rc::Rc;

use flows::{participant::Participant, path};
use jiff::civil::Date;
use once::{
    DAY_MS, Fault, Node, Problem, Stop, Timestamp, Tx,
    destination::Message,
    limits::LEASE_MS,
    outbox::{Next, Setback, Task, Terms},
    ports::CutOff,
};
use serde::{Deserialize, Serialize};

use crate::{
    coverage,
    items::{FILE_BYTES, Gathered, gather},
    statement::{Report, Statement, day_of},
};

/// Two in the morning, UTC.
const DAILY_AT_MS: i64 = 2 * 3_600_000;
const DAYS_A_FETCH: i64 = 31;
const ATTEMPTS: i64 = 10;

#[derive(Serialize, Deserialize)]
pub struct Fetch {
    statement: i64,
    bank: String,
    target: String,
    #[serde(skip)]
    prepared: Option<(Participant, String)>,
}

impl Fetch {
    pub fn start(tx: &mut Tx, bank: &Participant, from: Date, to: Date) -> Result<Statement, Stop> {
        let advice = "Register the bank with a `statement_path`, or upload the file.";
        let path = bank.statement_path.as_ref().ok_or_else(|| Problem::new(409, "no_statement_path", advice))?;
        let target = path::with_query(path, &[("from", &from.to_string()), ("to", &to.to_string())]);
        let statement = Statement::new(tx, &bank.name, Report { from: Some(from), to: Some(to), ..Report::default() });
        tx.put(statement.clone());
        tx.schedule_new(
            &Self { statement: statement.number, bank: bank.name.clone(), target, prepared: None },
            tx.now(),
        )?;
        Ok(statement)
    }
}

impl Task for Fetch {
    const KIND: &'static str = "fetch_statement";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    /// The file, or why the run fails.
    type Outcome = Result<Gathered, String>;

    fn name(&self) -> String {
        self.statement.to_string()
    }

    fn destination(&self) -> Option<&str> {
        Some(&self.bank)
    }

    /// The lease has time for reading a long file too. A bank whose calls are paused may still give statements.
    fn terms(tx: &mut Tx, bank: &str) -> Result<Option<Terms>, Fault> {
        Ok(Participant::terms(tx, bank)?.map(|terms| Terms { max_in_flight: 1, lease_ms: terms.lease_ms + LEASE_MS }))
    }

    fn prepare(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        let id = format!("statement_{}", tx.require::<Statement>(&self.statement)?.id);
        self.prepared = Some((tx.require::<Participant>(&self.bank)?, id));
        Ok(())
    }

    async fn call(&self, node: &Rc<Node>, attempt: i64) -> Result<Self::Outcome, Setback> {
        let (Participant { destination, statement_options, .. }, id) = self.prepared.as_ref().expect("it was prepared");
        let (method, target) = (http::Method::GET, &self.target);
        let cause = match destination
            .send(node, Message { method, target, id, headers: &[], body: "", reply_bytes: FILE_BYTES })
            .await
        {
            Ok(reply) if reply.extensions().get::<CutOff>().is_some() => {
                return Ok(Err(format!("The statement is over {FILE_BYTES} bytes. Ask for a shorter period.")));
            }
            Ok(reply) if reply.status() == 200 => return Ok(gather(reply.body(), statement_options)),
            Ok(reply) => format!("it answered {}", reply.status().as_u16()),
            Err(unknown) => unknown.0,
        };
        if attempt < ATTEMPTS {
            Err(Setback::Retry(cause))
        } else {
            Ok(Err(format!("The bank gave no statement: {cause}.")))
        }
    }

    fn settle(&self, file: &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        let mut statement: Statement = tx.require(&self.statement)?;
        match file {
            Ok(file) => statement.load(tx, file)?,
            Err(cause) => statement.finish(tx, Some(cause.clone())),
        }
        Ok(Next::Done)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Daily(String);

/// Gives each bank that has a `statement_path` its daily task, which first runs at once.
pub fn keep_daily_schedule(tx: &mut Tx) -> Result<(), Stop> {
    let banks = tx.query("SELECT name FROM participants WHERE statement_path IS NOT NULL", vec![])?;
    let tasks = banks.into_iter().map(|mut bank| bank.take("name").map(Daily)).collect::<Result<Vec<_>, _>>()?;
    tasks.iter().for_each(|task| tx.want_task(task));
    for task in tasks {
        if !tx.is_scheduled(&task)? {
            tx.schedule_new(&task, tx.now())?;
        }
    }
    Ok(())
}

impl Task for Daily {
    const KIND: &'static str = "daily_statement";
    const MAX_IN_FLIGHT: i64 = 8;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    const TRACED: bool = false;
    type Outcome = ();

    fn name(&self) -> String {
        self.0.clone()
    }

    async fn call(&self, _: &Rc<Node>, _: i64) -> Result<(), Setback> {
        Ok(())
    }

    /// Asks for yesterday, and for any of the last month's days that earlier runs failed to get.
    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        let bank: Participant = tx.require(&self.0)?;
        if bank.statement_path.is_none() {
            return Ok(Next::Done);
        }
        let (yesterday, earliest) = (tx.now().plus_ms(-DAY_MS), tx.now().plus_ms(-DAYS_A_FETCH * DAY_MS));
        let first_gap = match coverage::spans(tx, &bank.name, None)?.first() {
            Some((start, _)) => coverage::first_gap(tx, &bank.name, None, earliest.max(*start))?,
            None => yesterday,
        };
        Fetch::start(tx, &bank, day_of(first_gap.min(yesterday)), day_of(yesterday))?;
        Ok(Next::Again(Timestamp::from_ms((tx.now().ms() - DAILY_AT_MS) / DAY_MS * DAY_MS + DAY_MS + DAILY_AT_MS)))
    }
}
