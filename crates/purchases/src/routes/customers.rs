//! Reading a customer's access, binding the token that their purchases will carry, and merging two customers.

use once::{
    Id, Problem, Stop, Tx,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    customer::{self, AccountToken, Customer},
    merge,
    record::Recording,
    settings::Rules,
    view::{self, CustomerView},
};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/customers/{id}",
        Access::Device,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_customer", "Read a customer's access");
            doc.reply::<CustomerView>(200, "The customer, who has nothing if unknown");
        },
    ),
    Route::put(
        "/v1/customers/{id}",
        Access::App,
        |call| Box::pin(put(call)),
        |doc| {
            doc.summary("put_customer", "Bind a customer's app account token, or make one").body::<TokenBinding>();
            doc.reply::<CustomerView>(200, "The customer").refusals(409, &["token_in_use"]);
        },
    ),
    Route::post(
        "/v1/customers/{id}/merge",
        Access::App,
        |call| Box::pin(merge(call)),
        |doc| {
            doc.summary("merge_customer", "At sign-in, take in another customer and leave its id as an alias")
                .body::<Merge>();
            doc.reply::<CustomerView>(200, "The customer that remains")
                .refusals(409, &["already_merged", "holds_pending"]);
            doc.refusals(422, &["account_frozen", "too_many_merges", "overflow"]);
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Merge {
    from: Id,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TokenBinding {
    /// A UUID. Without it the customer keeps their token, or is given one.
    #[schemars(with = "Option<String>")]
    app_account_token: Option<Uuid>,
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let (id, by_device) = (call.parsed::<Id>("id")?, call.by_device());
    let wanted = id.clone();
    let show = move |tx: &mut Tx| {
        if by_device {
            customer::find_for_device(tx, &id)?;
        }
        Ok(Reply::json(200, &view::customer_by_id(tx, &id)?))
    };
    call.node.look_up(move |tx| view::prefetch(tx, &wanted), show).await
}

async fn merge(call: Call) -> Result<Reply, Stop> {
    let (id, Merge { from }) = (call.parsed::<Id>("id")?, call.json()?);
    let rules = call.node.configured()?;
    call.commit(move |tx: &mut Tx| {
        let number = merge::merge(tx, &id, &from, &rules)?;
        Ok(Reply::json(200, &view::customer(tx, number)?))
    })
    .await
}

async fn put(call: Call) -> Result<Reply, Stop> {
    let (id, token) = (call.parsed::<Id>("id")?, call.json::<TokenBinding>()?.app_account_token);
    if token.is_some_and(|token| token.is_nil()) {
        return Err(Problem::malformed("`app_account_token` is all zeros, which names no one.").into());
    }
    let rules = call.node.configured()?;
    call.commit(move |tx: &mut Tx| bind(tx, &id, token, &rules)).await
}

fn bind(tx: &mut Tx, id: &Id, given: Option<Uuid>, rules: &Rules) -> Result<Reply, Stop> {
    let number = customer::adopt(tx, id)?;
    let mut customer: Customer = tx.require(&number)?;
    let token = given.map(|token| token.to_string()).or(customer.token.clone());
    let token = token.unwrap_or_else(|| tx.random_uuid().to_string());
    if customer.token.as_ref() != Some(&token) {
        let row = AccountToken::load(tx, &token)?;
        if row.customer.is_some_and(|owner| owner != number) {
            let advice = "This token is another customer's. Give each customer a token of their own.";
            return Err(Problem::new(409, "token_in_use", advice).into());
        }
        customer.holdings.tokens.insert(token.clone());
        tx.put(Customer { token: Some(token), ..customer });
        tx.put(AccountToken { customer: Some(number), ..row.clone() });
        for purchase_id in row.unclaimed.0 {
            Recording::open(tx, purchase_id, rules)?.save(tx)?;
        }
    }
    Ok(Reply::json(200, &view::customer(tx, number)?))
}
