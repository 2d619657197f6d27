//! A 2xx may leave only after a sync of the log that began once its request's rows were written.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, ensure};

use super::Call;
use crate::{
    load::{MARKER_END, MARKER_START},
    stage::MAIN_FILE,
};

pub const CALLS: &str = "pwrite64,fsync,fdatasync,write,writev,sendto,sendmsg";
/// A page of the database.
pub const TEXT_BYTES: usize = 4_096;

#[derive(Debug, Default)]
pub struct Seen<'a> {
    pub markers: HashSet<&'a str>,
    pub replies: usize,
    pub replays: usize,
    pub syncs: usize,
}

/// `inherited` are the markers whose rows an earlier process wrote, and for all we know did not sync.
pub fn check<'a>(calls: &[Call<'a>], inherited: &[&'a str]) -> anyhow::Result<Seen<'a>> {
    let log = format!("{MAIN_FILE}-wal");
    let mut first_written: HashMap<_, _> = inherited.iter().map(|marker| (*marker, 0)).collect();
    let (mut seen, mut syncs) = (Seen::default(), Vec::new());
    for call in calls {
        match (call.name, call.succeeded) {
            ("pwrite64", Some(ended)) if call.file == log => {
                for marker in markers(call.arguments) {
                    first_written.entry(marker).or_insert(ended);
                }
            }
            ("fsync" | "fdatasync", Some(ended)) if call.file == log => syncs.push((call.began, ended)),
            _ if call.file.starts_with("socket:") => {
                let Some((marker, is_replay)) = acknowledged(call.arguments) else { continue };
                let early = |what| format!("the reply to {marker} left at line {} before {what}", call.began);
                let written = *first_written.get(marker).with_context(|| early("its rows were written"))?;
                let mut later_syncs = syncs.iter().rev().take_while(|(began, _)| *began > written);
                ensure!(later_syncs.any(|(_, ended)| *ended < call.began), early("its rows were synced"));
                seen.markers.insert(marker);
                seen.replies += 1;
                seen.replays += usize::from(is_replay);
            }
            _ => {}
        }
    }
    Ok(Seen { syncs: syncs.len(), ..seen })
}

/// The marker of the request that these bytes answer with 2xx, and whether they are a replay.
fn acknowledged(bytes: &str) -> Option<(&str, bool)> {
    let head = bytes.split_once("\"HTTP/1.1 2")?.1.split(r"\r\n\r\n").next()?;
    Some((markers(head.split_once("x-request-id: ")?.1).next()?, head.contains("idempotent-replayed: true")))
}

fn markers(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(MARKER_START).filter_map(|(at, _)| {
        Some(&text[at..=at + MARKER_START.len() + text[at + MARKER_START.len()..].find(MARKER_END)?])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::parse;

    const WRITE: &str = r#"1 pwrite64(3</s/sqlite_db.db-wal>, "\0soak_1x1_\0", 4096, 56) = 4096"#;
    const SYNC: &str = "2 fsync(3</s/sqlite_db.db-wal>) = 0";
    const SYNC_BEGINS: &str = "2 fsync(3</s/sqlite_db.db-wal> <unfinished ...>";
    const SYNC_ENDS: &str = "2 <... fsync resumed>) = 0";
    const REPLY: &str =
        r#"3 writev(9<socket:[5]>, [{iov_base="HTTP/1.1 201 Created\r\nx-request-id: soak_1x1_\r\n\r\n"}], 1) = 9"#;
    const REPLAY: &str = r#"4 write(8<socket:[6]>, "HTTP/1.1 200 OK\r\nidempotent-replayed: true\r\nx-request-id: soak_1x1_\r\n", 9) = 9"#;

    #[test]
    fn replies_after_the_sync_pass_and_are_counted() {
        let trace = [WRITE, SYNC_BEGINS, SYNC_ENDS, WRITE, REPLY, REPLAY].join("\n");
        let seen = check(&parse(&trace), &[]).unwrap();
        assert_eq!((seen.replies, seen.replays, seen.syncs, seen.markers.contains("soak_1x1_")), (2, 1, 1, true));
    }

    #[test]
    fn a_replay_of_inherited_rows_needs_a_sync_too() {
        let passes = |lines: [&str; 2]| check(&parse(&lines.join("\n")), &["soak_1x1_"]).is_ok();
        assert_eq!([[SYNC, REPLAY], [REPLAY, SYNC]].map(passes), [true, false]);
    }

    #[test]
    fn every_kind_of_early_reply_fails() {
        let (other_file, failed) = (SYNC.replace("sqlite_db", "audit"), SYNC.replace("= 0", "= -1 EIO"));
        let other_rows = WRITE.replace("1x1_", "1x11_");
        let cases: [(&[&str], &str); 8] = [
            (&[REPLY, WRITE, SYNC], "written"),
            (&[&other_rows, SYNC, REPLY], "written"),
            (&[WRITE, REPLY, SYNC], "synced"),
            (&[WRITE, SYNC_BEGINS, REPLY, SYNC_ENDS], "synced"),
            (&[WRITE, SYNC_BEGINS, REPLAY, SYNC_ENDS, REPLY], "synced"),
            (&[SYNC_BEGINS, WRITE, SYNC_ENDS, REPLY], "synced"),
            (&[WRITE, &other_file, REPLY], "synced"),
            (&[WRITE, &failed, REPLY], "synced"),
        ];
        for (lines, word) in cases {
            assert!(check(&parse(&lines.join("\n")), &[]).unwrap_err().to_string().contains(word), "{lines:?}");
        }
    }
}
