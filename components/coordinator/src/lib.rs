//! Starts flows and makes their calls, and keeps locks and stock.

spin_adapter::component!(app::COORDINATOR, app::MIGRATIONS);
