//! Typed rows over SQLite: what a transaction sees, what reaches the file, and when the log is folded in.

use once::{Fault, Node, Stop, Tx, params, store::Value};

use crate::rig::{Rig, rig};

once::row! {
    struct Note in "notes" [topic] {
        id: i64,
        topic: String,
    }
}

const CHECKPOINT: &str = "PRAGMA wal_checkpoint";

fn notes(script: impl AsyncFnOnce(&Rig)) {
    rig(async |rig| {
        rig.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, topic)");
        script(rig).await;
    });
}

async fn put(rig: &Rig, ids: std::ops::Range<i64>, topic: &str) {
    let topic = topic.to_owned();
    rig.commit(move |tx| {
        ids.clone().for_each(|id| tx.put(Note { id, topic: topic.clone() }));
        Ok(())
    })
    .await;
}

async fn number(rig: &Rig, query: &str) -> i64 {
    rig.read(|tx| tx.scalar(query, params![])).await.unwrap()
}

fn found(tx: &mut Tx, topic: &str) -> Result<Vec<i64>, Fault> {
    Ok(tx.find::<Note>(&topic.to_owned())?.iter().map(|note| note.id).collect())
}

#[test]
fn finding_by_a_column_counts_the_transactions_own_changes() {
    notes(async |rig| {
        put(rig, 1..4, "a").await;
        let seen = rig.read(|tx| {
            tx.put(Note { id: 1, topic: "b".into() });
            tx.delete::<Note>(2);
            tx.put(Note { id: 4, topic: "a".into() });
            Ok([found(tx, "a")?, found(tx, "b")?])
        });
        assert_eq!(seen.await, [vec![3, 4], vec![1]]);
    });
}

#[test]
fn an_unreadable_row_fails_only_those_who_ask_for_it() {
    notes(async |rig| {
        rig.execute("INSERT INTO notes VALUES (1, 'a'), (2, 7)");
        let read = |id| rig.node.look_up(move |tx| tx.want::<Note>(&id), move |tx| Ok(tx.require::<Note>(&id)?.topic));
        let (sound, damaged) = futures::future::join(read(1), read(2)).await;
        assert_eq!(sound, Ok("a".into()));
        assert_eq!(damaged, Err(Fault::Unreadable("notes.topic cannot be read: not text".into()).into()));
    });
}

#[test]
fn a_failed_statement_fails_the_commit_even_if_its_command_passes_over_it() {
    notes(async |rig| {
        let careless = |tx: &mut Tx| Ok(tx.query("SELECT * FROM nowhere", vec![]).is_ok());
        assert!(matches!(rig.node.commit(careless).await, Err(Stop::Fault(Fault::Storage(_)))));
    });
}

#[test]
fn large_writes_are_inserted_replaced_and_deleted_whole() {
    notes(async |rig| {
        for (count, topic) in [(499, "a"), (500, "b"), (1_001, "c")] {
            put(rig, 0..count, topic).await;
            assert_eq!(number(rig, &format!("SELECT count(*) FROM notes WHERE topic = '{topic}'")).await, count);
        }
        rig.commit(|tx| {
            (1..1_001).for_each(|id| tx.delete::<Note>(id));
            Ok(())
        })
        .await;
        assert_eq!(rig.read(|tx| found(tx, "c")).await, [0]);
    });
}

#[test]
fn the_log_is_folded_in_under_the_write_lock_once_it_has_grown_and_a_failure_there_spoils_no_commit() {
    notes(async |rig| {
        put(rig, 0..1, "a").await;
        for (checkpoints, fails) in [(1, false), (2, true)] {
            rig.intercept(move |statement| (fails && statement.starts_with(CHECKPOINT)).then_some(Err(Fault::Busy)));
            // Each of these commits counts as two pages.
            rig.execute("UPDATE head SET log_pages = 14996");
            put(rig, 0..1, "b").await;
            assert_eq!(rig.statements(CHECKPOINT), checkpoints - 1);
            put(rig, checkpoints as i64..checkpoints as i64 + 1, "c").await;
            let statements = rig.host.database.statements.borrow().clone();
            assert_eq!(statements[statements.len() - 3..][..2], ["COMMIT", "BEGIN IMMEDIATE"]);
            put(rig, 0..1, "d").await;
            assert_eq!(rig.statements(CHECKPOINT), checkpoints);
        }
        assert_eq!(rig.read(|tx| found(tx, "c")).await, [1, 2]);
    });
}

#[test]
fn the_logs_growth_is_reckoned_from_rows_and_from_text() {
    // With the head: a page for each of the first 200 rows, and then the more of the text's pages and one for 8 rows.
    for (rows, bytes, pages) in [(1, 40_960, 2 + 10), (399, 1, 200 + 50)] {
        notes(async |rig| {
            put(rig, 0..rows, &"x".repeat(bytes)).await;
            assert_eq!(number(rig, "SELECT log_pages FROM head").await, pages);
        });
    }
}

#[test]
fn every_connection_syncs_its_commits_and_a_database_without_a_log_is_refused() {
    rig(async |rig| {
        rig.read(|_| Ok(())).await;
        assert_eq!(["PRAGMA synchronous = FULL", "PRAGMA wal_autocheckpoint = 0"].map(|it| rig.statements(it)), [1, 1]);
        rig.intercept(|statement| {
            statement.contains("journal_mode").then(|| Ok(vec![vec![Value::Text("memory".into())]]))
        });
        assert!(matches!(rig.instance().try_read(|_| Ok(())), Err(Stop::Fault(Fault::Storage(_)))));
    });
}

#[test]
fn an_older_database_is_migrated_and_a_newer_one_is_left_alone() {
    rig(async |rig| {
        let older = Node::new(rig.host.clone(), &app::MIGRATIONS[..4]);
        let deployment = older.try_read(|tx| Ok(tx.deployment())).unwrap();
        assert_eq!(rig.read(|tx| Ok(tx.deployment())).await, deployment);
        assert_eq!(number(rig, "SELECT version FROM head").await, app::MIGRATIONS.len() as i64);
        let refusal = older.commit(|tx: &mut Tx| Ok(tx.emit("test.done", &()))).await;
        assert!(matches!(&refusal, Err(Stop::Fault(Fault::Storage(cause))) if cause.contains("newer")), "{refusal:?}");

        let locks = rig.statements("BEGIN IMMEDIATE");
        assert_eq!(rig.instance().try_read(|tx| Ok(tx.last_sequence())), Ok(0));
        assert_eq!(rig.statements("BEGIN IMMEDIATE"), locks, "a current database needs no lock to open");
    });
}

#[test]
fn a_connection_that_has_failed_is_not_used_again() {
    for failing in ["BEGIN", "COMMIT", CHECKPOINT] {
        notes(async |rig| {
            put(rig, 0..1, "a").await;
            rig.execute("UPDATE head SET log_pages = 15000");
            rig.intercept(move |statement| {
                statement.starts_with(failing).then(|| Err(Fault::Storage("broken".into())))
            });
            let outcome = rig.node.commit(|tx: &mut Tx| Ok(tx.emit("test.done", &()))).await;
            assert_eq!(outcome.is_ok(), failing == CHECKPOINT);
            rig.intercept(|_| None);
            rig.read(|_| Ok(())).await;
            assert_eq!(rig.statements("PRAGMA journal_mode"), 2, "{failing}");
        });
    }
}
