//! Judges a statement a step at a time: first its lines, then the transfers of its period that it does not show.

use std::{ops::Range, rc::Rc};

use flows::{
    for_statements::{Standing, begun_before, expected_at, prove, want_voucher},
    participant::Participant,
};
use once::{
    DAY_MS, Json, Node, Stop, Timestamp, Tx,
    outbox::{Next, Setback, Task},
};
use serde::{Deserialize, Serialize};

use crate::{
    coverage::{self, Coverage, Span},
    difference::{Difference, Finding, Kind, Status},
    items::{Booking, Item},
    judge::{Booked, bookings_of, finding, judge, missing_at_bank},
    statement::{ITEMS_A_STEP, Part, Reported, Statement, day_of},
};

#[derive(Serialize, Deserialize)]
pub struct Reconcile(pub i64);

impl Task for Reconcile {
    const KIND: &'static str = "reconcile_statement";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = ();

    fn name(&self) -> String {
        self.0.to_string()
    }

    /// Other instances poll for the write lock, and need a gap to find it in.
    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<(), Setback> {
        node.host.sleep(3).await;
        Ok(())
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        let mut step = Step { statement: tx.require(&self.0)?, found: Vec::new(), shown: Vec::new() };
        let (next_part, end) = step.statement.work.parts;
        let goes_on = if next_part < end {
            step.judge_part(tx, next_part).map(|()| true)?
        } else {
            step.statement.span().map_or(Ok(false), |span| step.look_for_missing(tx, span))?
        };
        let statement = step.record(tx)?;
        if goes_on {
            tx.put(statement);
            return Ok(Next::Again(tx.now()));
        }
        statement.finish(tx, None);
        Ok(Next::Done)
    }
}

struct Step {
    statement: Statement,
    /// Each with its id.
    found: Vec<(String, Finding)>,
    /// The ids that lines would have had if they were missing.
    shown: Vec<String>,
}

impl Step {
    fn judge_part(&mut self, tx: &mut Tx, number: i64) -> Result<(), Stop> {
        let Json(items) = tx.require::<Part>(&number)?.items;
        for item in &items {
            if let Item::Voucher(voucher, _) = item {
                self.want(tx, voucher);
            }
        }
        // Each copy of a stray line is a difference of its own, so those that do not fit wait for the next step.
        let (mut room, mut left) = (ITEMS_A_STEP as i64, Vec::new());
        for item in items {
            match item {
                Item::Voucher(voucher, bookings) => self.judge_voucher(tx, &voucher, &bookings)?,
                Item::Stray(text, booking) => {
                    let waiting = (booking.count - room).max(0);
                    room -= booking.count - waiting;
                    self.report_stray(&text, &booking, waiting..booking.count);
                    left.extend((waiting > 0).then_some(Item::Stray(text, Booking { count: waiting, ..booking })));
                }
            }
        }
        if left.is_empty() {
            tx.delete::<Part>(number);
            self.statement.work.parts.0 += 1;
        } else {
            tx.put(Part { number, items: Json(left) });
        }
        Ok(())
    }

    fn report_stray(&mut self, text: &str, booking: &Booking, copies: Range<i64>) {
        self.statement.work.report.checked += copies.end - copies.start;
        let detail = format!("This line has no voucher of ours: {text}");
        let stray = finding(Kind::MissingHere, None, None, &[&Booking { count: 1, ..booking.clone() }], &detail);
        self.found.extend(copies.map(|copy| (stray.id(&self.statement.bank, copy), stray.clone())));
    }

    fn want(&self, tx: &mut Tx, voucher: &String) {
        want_voucher(tx, voucher);
        tx.want::<Booked>(&Booked::id(voucher, &self.statement.bank));
    }

    fn judge_voucher(&mut self, tx: &mut Tx, voucher: &String, bookings: &[Booking]) -> Result<(), Stop> {
        let (bank, id) = (&self.statement.bank, Booked::id(voucher, &self.statement.bank));
        let mut booked = tx.get::<Booked>(&id)?.unwrap_or(Booked { id, bookings: Json::default() });
        booked.add(bookings, self.statement.arrival());
        let sides = expected_at(tx, voucher, bank)?;
        let mut findings = Vec::new();
        if sides.is_empty() {
            let (lines, detail): (Vec<_>, _) =
                (booked.bookings.iter().collect(), "No transfer of ours at this bank has this voucher.");
            findings.push(finding(Kind::MissingHere, Some(voucher), None, &lines, detail));
        }
        for side in &sides {
            let lines = bookings_of(side, &sides, &booked.bookings);
            if lines.is_empty() {
                continue;
            }
            self.shown.push(missing_at_bank(voucher, side).id(bank, 0));
            let faults = judge(voucher, side, &lines);
            // A bank's day may lie a day behind ours.
            let could_be_ours = |since: Timestamp| {
                (day_of(since.plus_ms(-DAY_MS))..=day_of(tx.now().plus_ms(DAY_MS))).contains(&lines[0].day)
            };
            if faults.is_empty() && matches!(side.standing, Standing::Unknown(since) if could_be_ours(since)) {
                prove(tx, voucher, side, format!("Proved by the statement {}.", self.statement.id))?;
                let detail = "The bank booked it and never said so.";
                findings.push(finding(Kind::Unanswered, Some(voucher), Some(side), &lines, detail));
            }
            self.statement.work.report.matched +=
                i64::from(faults.is_empty() && !bookings_of(side, &sides, bookings).is_empty());
            findings.extend(faults);
        }
        self.statement.work.report.checked += bookings.iter().map(|booking| booking.count).sum::<i64>();
        self.found.extend(findings.into_iter().map(|finding| (finding.id(bank, 0), finding)));
        tx.put(booked);
        Ok(())
    }

    /// Returns whether there may be more to look for.
    fn look_for_missing(&mut self, tx: &mut Tx, span: Span) -> Result<bool, Stop> {
        let bank = &self.statement.bank.clone();
        let delay_ms = tx.require::<Participant>(bank)?.booking_delay_ms;
        // Only once its lines are stored, or another run could take them for missing.
        let account = self.statement.work.report.account.as_deref();
        coverage::extend(tx, bank, account, span)?;
        let after = self.statement.work.looked_for.take().unwrap_or((span.0.plus_ms(-delay_ms), String::new()));
        let moves = begun_before(tx, bank, span.1, after, ITEMS_A_STEP)?;
        moves.iter().for_each(|(_, voucher)| self.want(tx, voucher));
        let mut unbooked = Vec::new();
        for (_, voucher) in &moves {
            let bookings =
                tx.get::<Booked>(&Booked::id(voucher, bank))?.map(|booked| booked.bookings.0).unwrap_or_default();
            let sides = expected_at(tx, voucher, bank)?;
            for side in sides.iter().filter(|side| bookings_of(side, &sides, &bookings).is_empty()) {
                if let Standing::Moved(from, to) = side.standing
                    && from < span.1
                {
                    unbooked.push((missing_at_bank(voucher, side), side.account.clone(), (from, to.plus_ms(delay_ms))));
                }
            }
        }
        unbooked.iter().for_each(|(_, account, _)| tx.want::<Coverage>(&coverage::id(bank, Some(account))));
        for (finding, account, window) in unbooked {
            if coverage::covers(tx, bank, &account, window)? {
                self.found.push((finding.id(bank, 0), finding));
            }
        }
        self.statement.work.looked_for = moves.last().cloned();
        Ok(moves.len() == ITEMS_A_STEP)
    }

    fn record(self, tx: &mut Tx) -> Result<Statement, Stop> {
        let Self { mut statement, found, shown } = self;
        found.iter().map(|(id, _)| id).chain(&shown).for_each(|id| tx.want::<Difference>(id));
        for id in &shown {
            tx.get::<Difference>(id)?.map(|missing| missing.close(tx, "A later statement shows the line."));
        }
        for (id, finding) in found {
            let (number, known) = (tx.next_number(), tx.get::<Difference>(&id)?);
            tx.append(Reported { statement: statement.number, position: number, difference: id.clone() });
            let (bank, found_at, repaired) = (statement.bank.clone(), tx.now(), finding.kind == Kind::Unanswered);
            let report = &mut statement.work.report;
            if let Some(known) = known {
                report.unrepaired += i64::from(known.status == Status::Open);
                continue;
            }
            let (status, finding) = (Status::Open, Json(finding));
            let difference = Difference { id, number, bank, status, finding, found_at, closed_at: None, reason: None };
            if repaired {
                difference.close(tx, "The transfer was moved on.");
                report.repaired += 1;
            } else {
                tx.put(difference);
                (report.unrepaired, report.new) = (report.unrepaired + 1, report.new + 1);
            }
        }
        Ok(statement)
    }
}
