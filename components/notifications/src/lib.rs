//! Takes Apple's notifications.

spin_adapter::component!(app::NOTIFICATIONS, app::MIGRATIONS);
