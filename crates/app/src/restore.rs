//! What must happen to a backup before it is served.

use once::{Stop, Tx, journal::Presenter};
use schemars::JsonSchema;
use serde::Serialize;

pub const PRESENTERS: &[Presenter] = &[Presenter::plain::<Restored>("backup", "restored")];

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RestoredEvent")]
pub struct Restored {
    /// The sequence of the backup's last event. Events that came after it are no longer true of this database.
    pub last_sequence: i64,
    pub flows_in_doubt: usize,
}

pub fn begin_epoch(tx: &mut Tx) -> Result<Restored, Stop> {
    let last_sequence = tx.last_sequence();
    tx.begin_epoch();
    tx.break_leases()?;
    let restored = Restored { last_sequence, flows_in_doubt: flows::doubt_undecided(tx)? };
    locks::end_leases(tx)?;
    tx.emit("backup.restored", &restored);
    Ok(restored)
}
