//! The `onceward` command.

mod data;
mod keys;
mod manifest;
mod tick;
mod up;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Serves the built app in the foreground.
    Up(up::Up),
    /// Writes a consistent backup, also while the app is running.
    Backup(data::Backup),
    /// Puts a backup in place, and starts a new epoch.
    Restore(data::Restore),
    /// Copies a stopped SQLite deployment into PostgreSQL.
    MoveToPostgres(data::MoveUp),
    /// Stands in for Spin's cron plugin until the process that started it ends.
    #[command(hide = true)]
    Tick(tick::Tick),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Up(up) => up.run(),
        Command::Backup(backup) => backup.run(),
        Command::Restore(restore) => restore.run(),
        Command::MoveToPostgres(move_up) => move_up.run(),
        Command::Tick(tick) => tick.run(),
    }
}
