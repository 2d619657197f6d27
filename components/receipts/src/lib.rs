//! Takes proofs of purchase from the app's backend, and answers what a customer may use.

spin_adapter::component!(app::RECEIPTS, app::MIGRATIONS);
