//! The one list of the product's routes, task kinds and migrations.

mod console;
mod operations;
mod restore;

use flows::routes::{flows as flow_routes, operators, participants, stock};
use ledger::routes::{accounts, batches, reports, transfers};
use once::{
    journal::Presenters,
    keys::Redact,
    outbox::{Kinds, TaskKind, dead_letters},
    store::{CORE_SCHEMA, Migration, TRACES},
    web::{Route, openapi},
};
use purchases::routes::{customers, notifications, products, purchases as found, receipts, runs, support};
pub use restore::{Restored, begin_epoch};
use serde_json::json;

/// A database's format is the number of these that it has run, so new ones go at the end.
pub const MIGRATIONS: &[Migration] = &[
    CORE_SCHEMA,
    ledger::SCHEMA,
    purchases::SCHEMA,
    TRACES,
    locks::SCHEMA,
    flows::SCHEMA,
    bank_reconciliation::SCHEMA,
    webhooks::SCHEMA,
    oversight::SCHEMA,
    audit::SCHEMA,
    archive::SCHEMA,
    purchases::ERASED_INDEX,
    flows::KIND_INDEX,
    flows::SLOW_INDEX,
    flows::TEXTS,
];

pub const AUDIT_MIGRATIONS: &[Migration] = audit::VAULT_MIGRATIONS;

const TASKS: Kinds = &[
    &[TaskKind::of::<Redact>()],
    ledger::TASKS,
    purchases::TASKS,
    locks::TASKS,
    flows::TASKS,
    bank_reconciliation::TASKS,
    audit::TASKS,
    archive::TASKS,
    &[TaskKind::of::<webhooks::Deliver<AllEvents>>()],
];
const PRESENTERS: Presenters = &[
    ledger::PRESENTERS,
    purchases::PRESENTERS,
    flows::PRESENTERS,
    bank_reconciliation::PRESENTERS,
    webhooks::PRESENTERS,
    audit::PRESENTERS,
    restore::PRESENTERS,
];

struct AllEvents;

impl webhooks::Catalogue for AllEvents {
    const PRESENTERS: Presenters<'static> = PRESENTERS;
}

/// The routes of one Spin component.
pub type Routes = &'static [&'static [Route]];

pub const RECEIPTS: Routes = &[receipts::ROUTES, customers::ROUTES];
pub const NOTIFICATIONS: Routes = &[notifications::ROUTES];
pub const TRANSFERS: Routes = &[batches::ROUTES, transfers::ROUTES, accounts::ROUTES, reports::ROUTES];
pub const COORDINATOR: Routes = &[flow_routes::ROUTES, locks::ROUTES, stock::ROUTES, participants::ROUTES];
pub const DRAINER: Routes = &[operations::DRAIN];
pub const ADMIN: Routes = &[
    operations::ROUTES,
    products::ROUTES,
    found::ROUTES,
    runs::ROUTES,
    support::ROUTES,
    dead_letters::ROUTES,
    participants::ADMIN_ROUTES,
    operators::ROUTES,
    locks::ADMIN_ROUTES,
    bank_reconciliation::STATEMENT_ROUTES,
    bank_reconciliation::DIFFERENCE_ROUTES,
    <AllEvents as webhooks::Catalogue>::ROUTES,
    oversight::metrics::ROUTES,
    oversight::overview::ROUTES,
    oversight::search::ROUTES,
    audit::ROUTES,
    archive::ROUTES,
    console::ROUTES,
];

/// By their names in `spin.toml`.
pub const COMPONENTS: &[(&str, Routes)] = &[
    ("receipts", RECEIPTS),
    ("notifications", NOTIFICATIONS),
    ("transfers", TRANSFERS),
    ("coordinator", COORDINATOR),
    ("drainer", DRAINER),
    ("admin", ADMIN),
];

/// What `openapi.json` must hold.
pub fn openapi() -> serde_json::Value {
    let info = json!({
        "title": "Onceward",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Each request takes effect once, whatever is retried, reordered or killed.",
        "license": {"name": "MIT OR Apache-2.0", "identifier": "MIT OR Apache-2.0"},
    });
    openapi::document(info, COMPONENTS.iter().flat_map(|(_, routes)| routes.iter().copied().flatten()), PRESENTERS)
}
