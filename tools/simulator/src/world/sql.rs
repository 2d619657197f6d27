//! An instance's connection, with faults in front of it.

use std::{cell::Cell, rc::Rc, time::Instant};

use once::{
    Fault,
    ports::Sql,
    store::{Dialect, Value},
};

use super::{
    database::{File, Session, Start},
    faults::{Blow, Port},
    instance::Instance,
    observer,
    plain_writes::PlainWrites,
};
use crate::history::Step;

/// It tells the history of each transaction that ends.
pub struct Connection {
    session: Session,
    file: File,
    instance: Rc<Instance>,
    locked_at: Cell<Option<Instant>>,
    /// Whether a write may have named these since the last transaction ended. If not, reading them again is waste.
    named_events: Cell<bool>,
    named_locks: Cell<bool>,
}

impl Connection {
    pub fn new(instance: Rc<Instance>, file: File) -> Self {
        Self {
            session: instance.world.session(file),
            file,
            instance,
            locked_at: Cell::new(None),
            named_events: Cell::new(false),
            named_locks: Cell::new(false),
        }
    }

    fn has_plain_writes(&self) -> bool {
        self.instance.world.setup.start == Start::Migrated
    }

    fn run(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let (world, (rows, wrote)) = (&self.instance.world, self.session.run(statement, &parameters)?);
        world.statements_run.update(|count| count + 1);
        if self.file == File::Audit {
            return Ok(rows);
        }
        if !statement.starts_with("SELECT") {
            let may_name = |table| !self.has_plain_writes() || statement.contains(table);
            self.named_events.update(|named| named || may_name(" journal "));
            self.named_locks.update(|named| named || may_name(" locks "));
        }
        if let Some(times) = world.lock_times.borrow_mut().as_mut() {
            if statement.starts_with("BEGIN IMMEDIATE") {
                self.locked_at.set(Some(Instant::now()));
            } else if wrote {
                times.extend(self.locked_at.take().map(|since| since.elapsed()));
            }
        } else if wrote || statement.starts_with("COMMIT") || statement.starts_with("ROLLBACK") {
            let known = world.history.borrow().feed.len();
            let events = known..if self.named_events.take() && wrote { observer::catch_up(world) } else { known };
            if self.named_locks.take() && wrote && world.services.get().is_some() {
                observer::note_locks(world);
            }
            if wrote {
                world.polls.note_commit();
            }
            world.questions.close_stale(world);
            world.record(Step::Transaction { instance: self.instance.number, wrote, events });
        }
        Ok(rows)
    }

    fn failure(&self, statement: &str, blow: Blow) -> Fault {
        let (random, cause) = (&self.instance.world.random, "simulated failure".to_owned());
        if blow == Blow::Fail && statement.starts_with("BEGIN") && random.one_in(2) {
            return Fault::Busy;
        }
        if blow == Blow::Fail && statement.starts_with("INSERT") && random.one_in(2) {
            return Fault::Rejected(cause);
        }
        // After an I/O error SQLite may have rolled back by itself, and what runs next would then commit alone.
        if random.one_in(2) {
            self.session.roll_back();
        }
        Fault::Storage(cause)
    }
}

impl Sql for Connection {
    fn dialect(&self) -> &'static dyn Dialect {
        if self.has_plain_writes() { &PlainWrites } else { self.session.dialect() }
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let (instance, world) = (&self.instance, &self.instance.world);
        if statement.starts_with("BEGIN IMMEDIATE") && world.faults.lock_is_taken(world) {
            return Err(instance.storage_fault(Fault::Busy));
        }
        if self.file == File::Audit && world.faults.audit_is_away(world) {
            // In a run whose statements never fail it is only locked, so that its followers pile up and then race.
            if world.faults.rates.get().statement > 0 {
                return Err(instance.storage_fault(Fault::Storage("simulated outage".into())));
            } else if statement.starts_with("BEGIN IMMEDIATE") {
                return Err(instance.storage_fault(Fault::Busy));
            }
        }
        let lands = statement.starts_with("COMMIT") && self.session.has_changes();
        let Some(blow) = instance.enter(if lands { Port::Commit } else { Port::Statement }, statement) else {
            return self.run(statement, parameters);
        };
        if blow == Blow::FailAfter {
            self.run(statement, parameters)?;
        }
        Err(instance.storage_fault(self.failure(statement, blow)))
    }
}
