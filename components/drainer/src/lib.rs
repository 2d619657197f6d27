//! Runs the outbox. It is the only component that calls outside.

spin_adapter::component!(app::DRAINER, app::MIGRATIONS);
