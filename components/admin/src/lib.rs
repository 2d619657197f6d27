//! Serves operators, the event feed and every path that no other component claims.

spin_adapter::component!(app::ADMIN, app::MIGRATIONS);
