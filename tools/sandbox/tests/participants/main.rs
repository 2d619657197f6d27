//! The participants, called as the coordinator calls them.

mod bank;
mod barrier;
mod caller;
mod served;
mod services;
mod xa;
