//! A checkpoint may run only inside one holding of the write lock, in which nothing is committed.
//!
//! SQLite's locks are bytes of its files, which <https://sqlite.org/walformat.html> lists. The one other writer of the
//! database itself is a connection that has it alone, as the last to close does.

use std::ops::Range;

use anyhow::ensure;

use super::Call;

pub const CALLS: &str = "pwrite64,fcntl";
/// In the `-shm` file.
const WRITE_LOCK: u64 = 120;
const CHECKPOINT_LOCK: u64 = 121;
/// In the database. Every connection shares it.
const FILE_LOCK: u64 = (1 << 30) + 2;

/// Returns how many checkpoints wrote to the database under the write lock.
pub fn check(calls: &[Call], database: &str) -> anyhow::Result<usize> {
    let (mut has_write_lock, mut has_checkpoint_lock, mut is_alone) = (false, false, false);
    let (mut checkpoints, mut is_counted) = (0, false);
    for call in calls.iter().filter(|call| call.succeeded.is_some()) {
        let line = call.began;
        match (call.name, call.file.strip_prefix(database), lock_change(call.arguments)) {
            ("fcntl", Some(""), Some((bytes, is_taken))) if bytes.contains(&FILE_LOCK) => is_alone = is_taken,
            ("fcntl", Some("-shm"), Some((bytes, is_taken))) => {
                if bytes.contains(&WRITE_LOCK) {
                    has_write_lock = is_taken;
                }
                if bytes.contains(&CHECKPOINT_LOCK) {
                    (has_checkpoint_lock, is_counted) = (is_taken, false);
                }
                ensure!(has_write_lock || !has_checkpoint_lock, "a checkpoint lacks the write lock at line {line}");
            }
            ("pwrite64", Some("-wal"), _) => {
                ensure!(!has_checkpoint_lock, "a commit meets a checkpoint at line {line}")
            }
            ("pwrite64", Some(""), _) if !is_alone => {
                ensure!(has_checkpoint_lock, "the database is written under no lock at line {line}");
                checkpoints += usize::from(!std::mem::replace(&mut is_counted, true));
            }
            _ => {}
        }
    }
    Ok(checkpoints)
}

/// Which bytes it sets, and whether they are then held for writing.
fn lock_change(arguments: &str) -> Option<(Range<u64>, bool)> {
    let lock = arguments.split_once("F_SETLK, ")?.1;
    let number = |name| lock.split_once(name)?.1.split([',', '}']).next()?.parse::<u64>().ok();
    let (start, length) = (number("l_start=")?, number("l_len=")?);
    Some((start..if length == 0 { u64::MAX } else { start + length }, lock.contains("F_WRLCK")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::parse;

    /// `W`, `C` and `F` take a lock and their small letters free it. `l` writes to the log, and `d` to the database.
    fn checked(steps: &str) -> anyhow::Result<usize> {
        let line = |step: char| {
            let kind = if step.is_uppercase() { "F_WRLCK" } else { "F_UNLCK" };
            let lock = |file, start, length| {
                format!("1 fcntl(3</s/{file}>, F_SETLK, {{l_type={kind}, l_start={start}, l_len={length}}}) = 0\n")
            };
            match step {
                'W' | 'w' => lock("db-shm", WRITE_LOCK, 1),
                'C' | 'c' => lock("db-shm", CHECKPOINT_LOCK, 1),
                'F' => lock("db", FILE_LOCK, 510),
                'f' => lock("db", 0, 0),
                _ => format!("1 pwrite64(3</s/db{}>, \"\"..., 9, 0) = 9\n", if step == 'l' { "-wal" } else { "" }),
            }
        };
        check(&parse(&steps.chars().filter(|step| *step != ' ').map(line).collect::<String>()), "db")
    }

    #[test]
    fn checkpoints_under_the_write_lock_or_alone_pass() {
        assert_eq!(checked("Wlw WCddcw Wlw WCdcw WCcw Fdf").unwrap(), 2);
    }

    #[test]
    fn each_way_to_race_fails() {
        for (steps, cause) in [("Wlw Cdc", "lacks"), ("WCdwdc", "lacks"), ("WCdldcw", "meets"), ("Ff d", "no lock")] {
            assert!(checked(steps).unwrap_err().to_string().contains(cause), "{steps}");
        }
    }
}
