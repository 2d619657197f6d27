//! Serves the ledger: accounts, transfers and statements.

spin_adapter::component!(app::TRANSFERS, app::MIGRATIONS);
