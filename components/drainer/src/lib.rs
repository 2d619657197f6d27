//! Runs the outbox: whatever is due, whoever made it.

spin_adapter::component!(app::DRAINER, app::MIGRATIONS);
