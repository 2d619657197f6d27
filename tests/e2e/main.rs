//! End to end over HTTP against the built components, on Spin if it is on PATH and otherwise on the runner.

mod access;
mod anonymous;
mod apple_data;
mod bad_input;
mod batches;
mod crashes;
mod credits;
mod database;
mod holds;
mod idempotency;
mod imports;
mod legacy_receipts;
mod life;
mod operations;
mod outbox;
mod ownership;
mod reconciliation;
mod reports;
mod storage;
mod support;
mod transfers;
mod world;
