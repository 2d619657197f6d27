//! Tasks that have used up their attempts. They are kept until an operator retries them.

use schemars::JsonSchema;
use serde::Serialize;

use super::task::TaskRow;
use crate::{
    Problem, Stop, Timestamp, Tx,
    limits::PAGE_MAX,
    params,
    web::{Access, Call, Page, Paging, Reply, Route},
};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/dead-letters",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_dead_letters", "List the tasks that were given up").query::<Paging>();
            doc.reply::<Page<DeadLetter>>(200, "Dead letters, by id");
        },
    ),
    Route::post(
        "/v1/admin/dead-letters/retry",
        Access::Admin,
        |call| Box::pin(retry_many(call)),
        |doc| {
            doc.summary("retry_dead_letters", "Retry up to 1,000 dead letters")
                .reply::<Retried>(200, "They are due now");
        },
    ),
    Route::post(
        "/v1/admin/dead-letters/{id}/retry",
        Access::Admin,
        |call| Box::pin(retry(call)),
        |doc| {
            doc.summary("retry_dead_letter", "Retry one dead letter").reply::<Retried>(200, "It is due now");
            doc.refusals(404, &["not_found"]);
        },
    ),
];

#[derive(Serialize, JsonSchema)]
struct DeadLetter {
    id: String,
    kind: String,
    attempts: i64,
    last_error: Option<String>,
    created_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub struct Retried {
    /// How many tasks were made due. A dead letter gets a fresh set of attempts.
    pub retried: usize,
}

const DEAD_AFTER: &str = "WHERE due_at IS NULL AND id > ?1 ORDER BY id LIMIT ?2";

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let (after, count) = (paging.after_text()?, paging.rows_to_read()?);
    let rows = call.node.read(|tx| Ok(tx.scan::<TaskRow>(DEAD_AFTER, params![after, count])?)).await?;
    let show = |TaskRow { id, kind, attempts, last_error, created_at, .. }| {
        Ok(DeadLetter { id, kind, attempts, last_error, created_at })
    };
    Ok(Reply::json(200, &paging.page(rows, |row| Paging::text_cursor(&row.id), show)?))
}

async fn retry(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    let id = call.segment("id").to_owned();
    call.commit(move |tx: &mut Tx| match tx.get::<TaskRow>(&id)? {
        Some(row) => revive(tx, vec![row]),
        None => Err(Problem::not_found("No task has this id. It may have finished.").into()),
    })
    .await
}

async fn retry_many(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    call.commit(|tx: &mut Tx| {
        let rows = tx.select(DEAD_AFTER, params![String::new(), i64::from(PAGE_MAX)])?;
        revive(tx, rows)
    })
    .await
}

fn revive(tx: &mut Tx, mut rows: Vec<TaskRow>) -> Result<Reply, Stop> {
    rows.retain(|row| row.due_at.is_none());
    let retried = rows.len();
    rows.iter().try_for_each(|row| tx.hasten(&row.id, tx.now()).map(drop))?;
    Ok(Reply::json(200, &Retried { retried }))
}
