//! How the archive stands.

use ledger::for_audit::Account;
use once::{
    Fault, Node, Problem, Stop, Tx, journal,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{clickhouse::Server, copy::Cursor, rows::archived_name};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/archive",
        Access::Admin,
        |call| {
            Box::pin(
                async move { Ok(Reply::json(200, &call.node.read(|tx| Ok(Status::read(&call.node, tx)?)).await?)) },
            )
        },
        |doc| {
            doc.summary("get_archive", "See how far the archive has come").reply::<Status>(200, "How it stands");
        },
    ),
    Route::get(
        "/v1/admin/archive/accounts/{id}",
        Access::Admin,
        |call| Box::pin(account(call)),
        |doc| {
            doc.summary("get_archived_name", "Learn what the archive calls an account");
            doc.reply::<ArchivedName>(200, "Its name there").refusals(404, &["not_found"]);
        },
    ),
];

/// All is null while `archive_url` is not set.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "ArchiveStatus")]
pub struct Status {
    /// Of the last event that ClickHouse has taken.
    sequence: Option<i64>,
    /// The age of the next.
    pub lag_ms: Option<i64>,
    last_error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ArchivedName {
    archived_as: String,
}

impl Status {
    pub fn read(node: &Node, tx: &mut Tx) -> Result<Self, Fault> {
        let Ok(Some(server)) = Server::of(node) else { return Ok(Self::default()) };
        let Cursor { sequence, last_error, .. } = Cursor::of(tx, &server)?;
        Ok(Self { sequence: Some(sequence), lag_ms: Some(journal::lag_ms(tx, sequence)?), last_error })
    }
}

async fn account(call: Call) -> Result<Reply, Stop> {
    let account = call.node.read(|tx| Ok(tx.get::<Account>(&call.segment("id").into())?)).await?;
    let Account { number, id, .. } = account.ok_or_else(|| Problem::not_found("No account has this id."))?;
    Ok(Reply::json(200, &ArchivedName { archived_as: archived_name(number, Some(id)) }))
}
