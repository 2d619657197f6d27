//! The operator's catalogue.

use once::{
    Json, Problem, Stop, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalogue::{Product, Terms};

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
            doc.reply::<ProductView>(200, "It now holds for every purchase of the product");
        },
    ),
];

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Product")]
struct ProductView {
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
    let id = call.id("product_id")?;
    let product = call.node.read(|tx| Ok(tx.get::<Product>(&id)?)).await?;
    Ok(Reply::json(200, &ProductView::from(product.ok_or_else(|| Problem::not_found("No product has this id."))?)))
}

async fn put(call: Call) -> Result<Reply, Stop> {
    let (id, terms) = (call.id("product_id")?, call.json::<Terms>()?);
    check(&terms)?;
    let product = Product { id: id.into(), terms: Some(Json(terms)) };
    call.commit(move |tx: &mut Tx| {
        let view = ProductView::from(product.clone());
        if tx.get(&product.id)?.as_ref() != Some(&product) {
            tx.put(product.clone());
            tx.emit("product.updated", &view);
        }
        Ok(Reply::json(200, &view))
    })
    .await
}

fn check(terms: &Terms) -> Result<(), Problem> {
    if terms.entitlements.len() > MAX_GRANTS {
        return Err(Problem::malformed(format!("A product has at most {MAX_GRANTS} `entitlements`.")));
    }
    if terms.duration_days == Some(0) {
        return Err(Problem::malformed("`duration_days` must be at least 1."));
    }
    Ok(())
}
