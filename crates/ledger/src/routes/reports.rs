//! Statements and balance reports, as JSON or CSV.

use std::collections::BTreeMap;

use once::{
    DAY_MS, Fault, Problem, Stop, Timestamp, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{accounts, csv_file};
use crate::{
    account::{Account, AccountName},
    books::Entry,
    hold,
    transfer::Transfer,
};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/accounts/{id}/entries",
        Access::App,
        |call| Box::pin(statement(call)),
        |doc| {
            doc.summary("list_entries", "Read an account's statement").query::<StatementQuery>();
            doc.reply::<Page<EntryView>>(200, "Entries, oldest first").or_csv();
            doc.refusals(404, &["not_found"]).refusals(413, &["report_too_large"]);
        },
    ),
    Route::get(
        "/v1/balances",
        Access::App,
        |call| Box::pin(balances(call)),
        |doc| {
            doc.summary("list_balances", "Report balances, now or in the past").query::<BalanceQuery>();
            doc.reply::<BalanceReport>(200, "Accounts, by id").or_csv().refusals(413, &["report_too_large"]);
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatementQuery {
    /// A time, which is included, or a day in UTC.
    from: Option<String>,
    /// A time, which is left out, or a day in UTC, which is included.
    to: Option<String>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
struct EntryView {
    timestamp: Timestamp,
    #[schemars(with = "String")]
    transfer_id: Uuid,
    counterparty: String,
    /// Negative when money left the account.
    amount: i64,
    /// After this entry.
    balance: i64,
    reference: Option<String>,
}

const ENTRY_COLUMNS: &[&str] = &["timestamp", "transfer_id", "counterparty", "amount", "balance", "reference"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BalanceQuery {
    /// Only accounts whose id starts with this.
    prefix: Option<String>,
    asset: Option<String>,
    /// A time, or a day in UTC for its close.
    at: Option<String>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct BalanceReport {
    #[serde(flatten)]
    page: Page<Balance>,
    /// By asset, over every account that matches. Only the first page has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    totals: Option<BTreeMap<String, i128>>,
}

#[derive(Serialize, JsonSchema)]
struct Balance {
    id: String,
    asset: String,
    balance: i64,
    /// Null in a report of the past.
    held: Option<i64>,
    available: Option<i64>,
}

const BALANCE_COLUMNS: &[&str] = &["id", "asset", "balance", "held", "available"];

/// A day stands for the moment that is `ms_into_day` after its start.
fn moment(name: &str, text: Option<&str>, ms_into_day: i64) -> Result<Option<Timestamp>, Problem> {
    let parse = |text: &str| match text.len() {
        10 => format!("{text}T00:00:00Z").parse().map(|start: Timestamp| start.plus_ms(ms_into_day)),
        // A query reads the plus of an offset as a space.
        _ => {
            text.char_indices().map(|(at, it)| if at > 10 && it == ' ' { '+' } else { it }).collect::<String>().parse()
        }
    };
    let rule = |_| Problem::malformed(format!("`{name}` must be like 2030-01-31 or 2030-01-31T09:00:00Z."));
    text.map(parse).transpose().map_err(rule)
}

/// How many rows a report shows.
fn page_size(call: &Call, paging: &Paging) -> Result<i64, Problem> {
    let unpaged_file = csv_file::is_wanted(call) && paging.limit.is_none();
    if unpaged_file { Ok(csv_file::MAX_ROWS.into()) } else { Ok(paging.rows_to_read()? - 1) }
}

async fn statement(call: Call) -> Result<Reply, Stop> {
    let (id, StatementQuery { from, to, after, limit }) = (call.parsed("id")?, call.query()?);
    let from = moment("from", from.as_deref(), 0)?.unwrap_or(Timestamp::EPOCH);
    let to = moment("to", to.as_deref(), DAY_MS)?.unwrap_or(Timestamp::LATEST);
    let paging = Paging { after, limit };
    let size = page_size(&call, &paging)?;
    let (after_at, after_position) = paging.after_pair()?.max((from.ms(), 0));
    let page = call.node.read(|tx| {
        let clause = "WHERE account = ?1 AND (at, position) > (?2, ?3) AND at < ?4 ORDER BY at, position LIMIT ?5";
        let account = accounts::load(tx, &id)?.number;
        let entries = tx.scan::<Entry>(clause, params![account, after_at, after_position, to, size + 1])?;
        for entry in &entries {
            tx.want::<Transfer>(&entry.transfer);
            tx.want::<AccountName>(&entry.counterparty);
        }
        Page::new(entries, size, |it| format!("{}-{}", it.at.ms(), it.position), |it| Ok(entry_view(tx, &it)?))
    });
    let page = page.await?;
    if csv_file::is_wanted(&call) {
        return csv_file::reply(ENTRY_COLUMNS, &page, limit.is_some());
    }
    Ok(Reply::json(200, &page))
}

fn entry_view(tx: &mut Tx, entry: &Entry) -> Result<EntryView, Fault> {
    let transfer: Transfer = tx.require(&entry.transfer)?;
    Ok(EntryView {
        timestamp: entry.at,
        transfer_id: transfer.id(tx),
        counterparty: tx.require::<AccountName>(&entry.counterparty)?.id,
        amount: entry.amount,
        balance: entry.balance,
        reference: transfer.reference,
    })
}

/// Takes the least id, an id above all with the prefix, and the asset or an empty text.
const MATCHING: &str = "WHERE id >= ?1 AND id < ?2 AND (?3 = '' OR asset = ?3)";
/// An account's balance at the time `?4`.
const BALANCE_THEN: &str = "coalesce((SELECT entries.balance FROM entries WHERE account = number AND at <= ?4
    ORDER BY at DESC, position DESC LIMIT 1), 0)";

async fn balances(call: Call) -> Result<Reply, Stop> {
    let BalanceQuery { prefix, asset, at, after, limit } = call.query()?;
    let (prefix, asset, at) =
        (prefix.unwrap_or_default(), asset.unwrap_or_default(), moment("at", at.as_deref(), DAY_MS - 1)?);
    let (paging, as_csv) = (Paging { after, limit }, csv_file::is_wanted(&call));
    let size = page_size(&call, &paging)?;
    // No id has a control character, so this is the least text that can follow the cursor.
    let least = format!("{}\u{1}", paging.after_text()?).max(prefix.clone());
    let beyond = prefix + &char::MAX.to_string().repeat(1_024);
    let matching = params![least, beyond, asset];
    let report = call.node.read(|tx| {
        let rows = if let Some(at) = at {
            balances_then(tx, &matching, at, size + 1)
        } else {
            balances_now(tx, &matching, size + 1)
        };
        let page = Page::new(rows?, size, |row| Paging::text_cursor(&row.id), Ok)?;
        let totals = (paging.after.is_none() && !as_csv).then(|| totals(tx, &matching, at)).transpose()?;
        Ok(BalanceReport { page, totals })
    });
    let report = report.await?;
    if as_csv { csv_file::reply(BALANCE_COLUMNS, &report.page, limit.is_some()) } else { Ok(Reply::json(200, &report)) }
}

type Matching = [once::store::Value];

fn balances_now(tx: &mut Tx, matching: &Matching, count: i64) -> Result<Vec<Balance>, Fault> {
    hold::expire_due(tx)?;
    let accounts = tx.select(&format!("{MATCHING} ORDER BY id LIMIT ?4"), [matching, &params![count]].concat())?;
    let row = |Account { id, asset, balance, held, .. }| Balance {
        id,
        asset,
        balance,
        held: Some(held),
        available: Some(balance - held),
    };
    Ok(accounts.into_iter().map(row).collect())
}

fn balances_then(tx: &mut Tx, matching: &Matching, at: Timestamp, count: i64) -> Result<Vec<Balance>, Fault> {
    let query = format!("SELECT id, asset, {BALANCE_THEN} FROM accounts {MATCHING} ORDER BY id LIMIT ?5");
    let rows = tx.query(&query, [matching, &params![at, count]].concat())?.into_iter().map(|mut row| {
        Ok(Balance {
            id: row.take("id")?,
            asset: row.take("asset")?,
            balance: row.take("balance")?,
            held: None,
            available: None,
        })
    });
    rows.collect()
}

/// Summed in two halves, since a thousand full accounts would overflow the database's integers.
fn totals(tx: &mut Tx, matching: &Matching, at: Option<Timestamp>) -> Result<BTreeMap<String, i128>, Fault> {
    const HALF: i128 = 1 << 27;
    let (balance, time) = at.map_or(("balance", Vec::new()), |at| (BALANCE_THEN, params![at]));
    let query = format!(
        "SELECT asset, CAST(sum(units / {HALF}) AS BIGINT), CAST(sum(units % {HALF}) AS BIGINT)
         FROM (SELECT asset, {balance} AS units FROM accounts {MATCHING}) AS matching GROUP BY asset"
    );
    let rows = tx.query(&query, [matching, &time].concat())?.into_iter().map(|mut row| {
        Ok((row.take("asset")?, i128::from(row.take::<i64>("sum")?) * HALF + i128::from(row.take::<i64>("sum")?)))
    });
    rows.collect()
}
