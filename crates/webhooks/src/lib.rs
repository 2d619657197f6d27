//! Each endpoint is a cursor over the journal, so emitting an event costs nothing more for there being webhooks.
//!
//! `cursor.rs` turns events into deliveries, `queue.rs` keeps those of one customer or flow in order, and `deliver.rs`
//! sends each.

mod attempts;
mod cursor;
mod deliver;
mod endpoint;
mod queue;
mod routes;

pub use deliver::Deliver;
pub use endpoint::{EndpointView, views};
use once::{
    journal::{Presenter, Presenters},
    store::Migration,
    web::Route,
};

pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const PRESENTERS: &[Presenter] = &[Presenter::plain::<cursor::Test>("webhook", "test")];

/// The app's events, which this crate cannot know.
pub trait Catalogue: Sized + 'static {
    const PRESENTERS: Presenters<'static>;
    const ROUTES: &'static [Route] = &routes::all::<Self>();
}
