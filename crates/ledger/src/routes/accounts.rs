//! Opening, reading and freezing accounts.

use once::{
    Problem, Stop, Tx,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    AccountId, Asset,
    account::{self, Account, AccountView},
};

pub const ROUTES: &[Route] = &[
    Route::put(
        "/v1/accounts/{id}",
        Access::App,
        |call| Box::pin(open(call)),
        |doc| {
            doc.summary("open_account", "Open an account").body::<Opening>();
            doc.reply::<AccountView>(201, "It is new").reply::<AccountView>(200, "It was there with the same values");
            doc.refusals(409, &["account_exists"]).refusals(422, &["reserved_account"]);
        },
    ),
    Route::get(
        "/v1/accounts/{id}",
        Access::App,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_account", "Read an account");
            doc.reply::<AccountView>(200, "The account").refusals(404, &["not_found"]);
        },
    ),
    Route::post(
        "/v1/accounts/{id}/freeze",
        Access::App,
        |call| Box::pin(set_frozen(call, true)),
        |doc| {
            doc.summary("freeze_account", "Keep an account out of new transfers");
            doc.reply::<AccountView>(200, "The account").refusals(404, &["not_found"]);
        },
    ),
    Route::post(
        "/v1/accounts/{id}/unfreeze",
        Access::App,
        |call| Box::pin(set_frozen(call, false)),
        |doc| {
            doc.summary("unfreeze_account", "Let an account into new transfers again");
            doc.reply::<AccountView>(200, "The account").refusals(404, &["not_found"]);
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Opening {
    asset: Asset,
    /// For an account that money comes from, such as the outside world's.
    #[serde(default)]
    allow_negative: bool,
}

pub fn load(tx: &mut Tx, id: &AccountId) -> Result<Account, Stop> {
    Ok(account::find(tx, id)?.ok_or_else(|| Problem::not_found("No account has this id."))?)
}

async fn open(call: Call) -> Result<Reply, Stop> {
    let (id, Opening { asset, allow_negative }): (AccountId, _) = (call.parsed("id")?, call.json()?);
    if id.is_reserved() {
        let cause =
            "Ids that start with `customer:` or `system:` are Onceward's. A customer's account needs no opening.";
        return Err(Problem::new(422, "reserved_account", cause).into());
    }
    call.commit(move |tx: &mut Tx| match account::find(tx, &id)? {
        Some(it) if it.asset == *asset && it.allow_negative == allow_negative => Ok(Reply::json(200, &it.view())),
        Some(Account { asset, allow_negative, .. }) => {
            let cause = format!("The account exists with the asset {asset:?} and allow_negative {allow_negative}.");
            Err(Problem::new(409, "account_exists", cause).into())
        }
        None => Ok(Reply::json(201, &save(tx, Account::unopened(&id, &asset, allow_negative), "account.opened"))),
    })
    .await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let id: AccountId = call.parsed("id")?;
    let wanted = id.clone();
    let account = call.node.look_up(move |tx| account::want_account(tx, &wanted), move |tx| load(tx, &id)).await?;
    Ok(Reply::json(200, &account.view()))
}

async fn set_frozen(call: Call, frozen: bool) -> Result<Reply, Stop> {
    call.no_body()?;
    let (id, event) = (call.parsed("id")?, if frozen { "account.frozen" } else { "account.unfrozen" });
    call.commit(move |tx: &mut Tx| {
        let view = match load(tx, &id)? {
            account if account.frozen == frozen => account.view(),
            account => save(tx, Account { frozen, version: account.version + 1, ..account }, event),
        };
        Ok(Reply::json(200, &view))
    })
    .await
}

fn save(tx: &mut Tx, mut account: Account, event: &str) -> AccountView {
    account.ensure_open(tx);
    tx.emit(event, &account.number);
    tx.put(account.clone());
    account.view()
}
