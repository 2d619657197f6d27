//! How a transaction makes, hastens and calls off tasks.

use super::{Task, lane::Touch, task::TaskRow};
use crate::{Fault, Timestamp, Tx, limits::PAGE_MAX, params, store::to_json};

pub fn task_id<T: Task>(task: &T) -> String {
    format!("{}:{}", T::KIND, task.name())
}

/// What the `kind` column holds for the tasks of one destination.
fn lane_name<T: Task>(destination: Option<&str>) -> String {
    destination.map_or_else(|| T::KIND.into(), |destination| format!("{}/{destination}", T::KIND))
}

impl Tx<'_> {
    /// Makes sure that the task runs by `due`. A dead letter comes back to life; a call in flight is left alone.
    pub fn schedule<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        if self.hasten(&task_id(task), due)? { Ok(()) } else { self.schedule_new(task, due) }
    }

    /// Like [`Self::schedule`] for a task that cannot exist yet, which saves looking for it.
    pub fn schedule_new<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        let row = TaskRow {
            id: task_id(task),
            kind: lane_name::<T>(task.destination()),
            payload: to_json(task),
            due_at: Some(due),
            attempts: 0,
            fence: None,
            last_error: None,
            created_at: self.now(),
            again_at: None,
            trace: self.trace.clone().filter(|_| T::TRACED),
        };
        self.put(row.clone());
        self.put_task(row)
    }

    /// Like [`Self::schedule`], but a run that is in flight does not count.
    pub fn schedule_again<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        match self.get::<TaskRow>(&task_id(task))?.filter(|row| row.fence.is_some()) {
            Some(row) if row.again_at.is_none_or(|again_at| due < again_at) => {
                self.put(TaskRow { again_at: Some(due), ..row })
            }
            Some(_) => {}
            None => self.schedule(task, due)?,
        }
        Ok(())
    }

    /// Like [`Self::schedule`] for a task that is known by its id. Returns whether it exists.
    pub fn hasten(&mut self, id: &String, due: Timestamp) -> Result<bool, Fault> {
        let Some(row) = self.get::<TaskRow>(id)? else { return Ok(false) };
        if row.fence.is_none() && row.due_at.is_none_or(|due_at| due < due_at) {
            let attempts = if row.due_at.is_some() { row.attempts } else { 0 };
            self.put_task(TaskRow { due_at: Some(due), attempts, ..row })?;
        }
        Ok(true)
    }

    /// Makes due the tasks that are backing off, for one destination or for all. Returns how many, up to a page's worth.
    pub fn retry_now<T: Task>(&mut self, destination: Option<&str>) -> Result<usize, Fault> {
        // No byte lies between the slash and the zero.
        let first = lane_name::<T>(Some(destination.unwrap_or_default()));
        let last = if destination.is_some() { first.clone() } else { format!("{}0", T::KIND) };
        let waiting = "WHERE kind >= ?1 AND kind <= ?2 AND due_at > ?3 AND fence IS NULL LIMIT ?4";
        let rows = self.select::<TaskRow>(waiting, params![first, last, self.now(), i64::from(PAGE_MAX)])?;
        rows.iter().try_for_each(|row| self.hasten(&row.id, self.now()).map(drop))?;
        Ok(rows.len())
    }

    /// Gives a fresh set of attempts to the dead letters whose names start so. Returns how many.
    pub fn revive<T: Task>(&mut self, name_prefix: &str, limit: i64) -> Result<usize, Fault> {
        let first = format!("{}:{name_prefix}", T::KIND);
        let dead = "WHERE due_at IS NULL AND id >= ?1 AND id < ?2 ORDER BY id LIMIT ?3";
        let rows = self.select::<TaskRow>(dead, params![first, format!("{first}{}", char::MAX), limit])?;
        rows.iter().try_for_each(|row| self.hasten(&row.id, self.now()).map(drop))?;
        Ok(rows.len())
    }

    /// Whether this many of a destination's tasks are due and waiting for room.
    pub fn has_backlog<T: Task>(&mut self, destination: &str, count: i64) -> Result<bool, Fault> {
        let query = "SELECT due_at FROM tasks WHERE kind = ?1 AND due_at <= ?2 LIMIT 1 OFFSET ?3";
        Ok(!self.query(query, params![lane_name::<T>(Some(destination)), self.now(), count - 1])?.is_empty())
    }

    /// For a database that no worker can be running on: what was in flight is due again.
    pub fn break_leases(&mut self) -> Result<(), Fault> {
        let leased = self.select::<TaskRow>("WHERE fence IS NOT NULL", vec![])?;
        leased.into_iter().try_for_each(|row| self.put_task(TaskRow { fence: None, due_at: Some(self.now()), ..row }))
    }

    /// A call that is in flight goes on, but its result is dropped.
    pub fn call_off(&mut self, task: &impl Task) -> Result<(), Fault> {
        self.remove_task(&task_id(task))
    }

    /// To be called when a destination's [`Task::terms`] have changed.
    pub fn review_lane<T: Task>(&mut self, destination: &str) {
        self.touch_lane(lane_name::<T>(Some(destination)));
    }

    pub fn want_task(&mut self, task: &impl Task) {
        self.want::<TaskRow>(&task_id(task));
    }

    pub fn is_scheduled(&mut self, task: &impl Task) -> Result<bool, Fault> {
        Ok(self.get::<TaskRow>(&task_id(task))?.is_some())
    }

    pub(super) fn touch_lane(&mut self, lane: String) {
        self.aftermath.touches.push(Touch { lane, id: None, leases: 0, due_at: Some(self.now()) });
    }

    /// For a row that holds no lease.
    pub(super) fn put_task(&mut self, row: TaskRow) -> Result<(), Fault> {
        self.touch(&row.id, row.due_at)?;
        self.put(row);
        Ok(())
    }

    pub(super) fn remove_task(&mut self, id: &String) -> Result<(), Fault> {
        self.touch(id, None)?;
        self.delete::<TaskRow>(id.clone());
        Ok(())
    }

    fn touch(&mut self, id: &String, due_at: Option<Timestamp>) -> Result<(), Fault> {
        if let Some(old) = self.get::<TaskRow>(id)? {
            let leases = -i64::from(old.fence.is_some() && old.due_at > Some(self.now()));
            self.aftermath.touches.push(Touch { lane: old.kind, id: Some(old.id), leases, due_at });
        }
        Ok(())
    }
}
