//! The operator's catalogue.

use ledger::Asset;
use once::{
    Id, Json, Problem, Stop, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    catalogue::{Product, Terms},
    credits::SANDBOX_SUFFIX,
    revisit::CreditBacklog,
};

const MAX_GRANTS: usize = 100;

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/products",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_products", "List the products that are defined or have been bought").query::<Paging>();
            doc.reply::<Page<ProductView>>(200, "Products, by id");
        },
    ),
    Route::get(
        "/v1/admin/products/{product_id}",
        Access::Admin,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_product", "Read a product");
            doc.reply::<ProductView>(200, "The product").refusals(404, &["not_found"]);
        },
    ),
    Route::put(
        "/v1/admin/products/{product_id}",
        Access::Admin,
        |call| Box::pin(put(call)),
        |doc| {
            doc.summary("put_product", "Say what a product gives").body::<Terms>();
            doc.reply::<ProductView>(200, "Entitlements hold for every purchase, and credits for new ones");
        },
    ),
];

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Product")]
pub(crate) struct ProductView {
    id: String,
    /// False if it has been bought but not defined. Its buyers get nothing until it is.
    defined: bool,
    #[serde(flatten)]
    terms: Terms,
}

impl From<Product> for ProductView {
    fn from(Product { id, terms }: Product) -> Self {
        Self { id, defined: terms.is_some(), terms: terms.unwrap_or_default().0 }
    }
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let (after, count) = (paging.after_text()?, paging.rows_to_read()?);
    let rows =
        call.node.read(|tx| Ok(tx.scan::<Product>("WHERE id > ?1 ORDER BY id LIMIT ?2", params![after, count])?));
    let page = paging.page(rows.await?, |row| Paging::text_cursor(&row.id), |row| Ok(ProductView::from(row)))?;
    Ok(Reply::json(200, &page))
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let id = call.parsed::<Id>("product_id")?;
    let product = call.node.read(|tx| Ok(tx.get::<Product>(&id)?)).await?;
    Ok(Reply::json(200, &ProductView::from(product.ok_or_else(|| Problem::not_found("No product has this id."))?)))
}

async fn put(call: Call) -> Result<Reply, Stop> {
    let (id, terms) = (call.parsed::<Id>("product_id")?, call.json::<Terms>()?);
    // An empty body would otherwise take the product's access away from all its buyers.
    if terms == Terms::default() && call.json::<serde_json::Map<_, _>>()?.values().all(|field| field.is_null()) {
        return Err(Problem::malformed("Say what the product gives: `entitlements`, `credits` or both.").into());
    }
    check(&terms)?;
    let rules = call.node.configured()?;
    let product = Product { id: id.into(), terms: Some(Json(terms)) };
    call.commit(move |tx: &mut Tx| {
        let view = ProductView::from(product.clone());
        let before = tx.get::<Product>(&product.id)?;
        if before.as_ref() != Some(&product) {
            tx.put(product.clone());
            tx.emit("product.updated", &view);
        }
        if before.is_some_and(|before| before.terms.is_none()) {
            // The first step is taken here, so that a few buyers have their credits by the time of the reply.
            let backlog = CreditBacklog { product_id: product.id.clone() };
            backlog.step(tx, &rules)?;
            tx.schedule(&backlog, tx.now())?;
        }
        Ok(Reply::json(200, &view))
    })
    .await
}

fn check(terms: &Terms) -> Result<(), Problem> {
    if terms.entitlements.len().max(terms.credits.len()).max(terms.trial_credits.len()) > MAX_GRANTS {
        return Err(Problem::malformed(format!(
            "A product has at most {MAX_GRANTS} entitlements, and as many assets."
        )));
    }
    for asset in terms.credits.keys().chain(terms.trial_credits.keys()) {
        if asset.ends_with(SANDBOX_SUFFIX) || Asset::try_from(format!("{}{SANDBOX_SUFFIX}", **asset)).is_err() {
            let rule = format!("An asset's name must leave room for `{SANDBOX_SUFFIX}`, and not end with it already.");
            return Err(Problem::malformed(rule));
        }
    }
    if terms.duration_days == Some(0) {
        return Err(Problem::malformed("`duration_days` must be at least 1."));
    }
    Ok(())
}
