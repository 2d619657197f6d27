//! HTTP as every route speaks it: keys, limits, errors, pages and the description that becomes `openapi.json`.

mod auth;
mod call;
pub mod openapi;
mod page;
mod reply;
mod route;
mod serve;
mod share;
mod wait;

pub use auth::{Access, ApiKeys};
pub use call::{Call, parse_json};
pub use page::{Page, Paging};
pub use reply::Reply;
pub use route::Route;
pub use serve::{BodyError, declared_bytes, serve};
pub use share::Share;
