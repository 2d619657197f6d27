//! The `onceward` command.

mod keys;
mod tick;
mod up;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Serves the built app in the foreground.
    Up(up::Up),
    /// Stands in for Spin's cron plugin until the process that started it ends.
    #[command(hide = true)]
    Tick(tick::Tick),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Up(up) => up.run(),
        Command::Tick(tick) => tick.run(),
    }
}
