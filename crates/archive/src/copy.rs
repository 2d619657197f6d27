//! Sends the events after the cursor, and moves it once ClickHouse has them.

use std::{cell::Cell, rc::Rc};

use once::{
    Fault, Node, Stop, Timestamp, Tx, journal,
    outbox::{Next, Setback, Task},
};
use serde::{Deserialize, Serialize};

use crate::{clickhouse::Server, rows};

const BATCH: i64 = 2_000;
/// ClickHouse wants few inserts, and large ones.
const PAUSE_MS: i64 = 250;

once::row! {
    /// Another URL is another archive, which is sent everything.
    pub struct Cursor in "archive_cursors" {
        target: String,
        sequence: i64,
        last_error: Option<String>,
    }
}

impl Cursor {
    pub fn of(tx: &mut Tx, server: &Server) -> Result<Self, Fault> {
        Ok(tx.get(&server.url)?.unwrap_or_else(|| Self { target: server.url.clone(), sequence: 0, last_error: None }))
    }
}

#[derive(Default)]
struct Defined(Cell<bool>);

#[derive(Serialize, Deserialize)]
pub struct CopyBatch;

impl Task for CopyBatch {
    const KIND: &'static str = "archive";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    const TRACED: bool = false;
    /// The cursor after it, and how many events were sent. None if there is nothing to do.
    type Outcome = Option<(Cursor, i64)>;

    fn name(&self) -> String {
        "journal".into()
    }

    fn watch(node: &Node, tx: &mut Tx) -> Result<Option<Timestamp>, Stop> {
        let Ok(Some(server)) = Server::of(node) else { return Ok(None) };
        tx.want_task(&Self);
        let is_due = Cursor::of(tx, &server)?.sequence < tx.last_sequence() && !tx.is_scheduled(&Self)?;
        Ok(Some(tx.now().plus_ms(if is_due { 0 } else { PAUSE_MS })))
    }

    fn feed(tx: &mut Tx) -> Result<(), Stop> {
        Ok(tx.schedule(&Self, tx.now())?)
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Self::Outcome, Setback> {
        let Ok(Some(server)) = Server::of(node) else { return Ok(None) };
        let read = |tx: &mut Tx| {
            let cursor = Cursor::of(tx, &server)?;
            let entries = journal::after(tx, cursor.sequence, BATCH)?;
            Ok((cursor, rows::lines(tx, &entries)?, entries))
        };
        let ((cursor, lines, entries), defined) = (node.read(read).await?, node.state::<Defined>());
        let Some(last) = entries.last() else { return Ok(None) };
        let send = async {
            // A failure may mean that the table has gone.
            if !defined.0.take() {
                server.define(node).await?;
            }
            server.insert(node, &lines).await
        };
        let last_error = send.await.err();
        defined.0.set(last_error.is_none());
        let sequence = if last_error.is_none() { last.sequence } else { cursor.sequence };
        Ok(Some((Cursor { sequence, last_error, ..cursor }, entries.len() as i64)))
    }

    fn settle(&self, outcome: &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        let Some((cursor, count)) = outcome else { return Ok(Next::Done) };
        tx.put(cursor.clone());
        Ok(match cursor.last_error.clone() {
            Some(cause) => Next::Failed(Setback::Retry(cause)),
            None => Next::Again(tx.now().plus_ms(if *count < BATCH { PAUSE_MS } else { 0 })),
        })
    }
}
