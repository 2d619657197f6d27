//! A transfer as one PostgreSQL function under pgbench, which pays for no HTTP, JSON or authentication.

use std::fs;

use anyhow::{Context, ensure};
use harness::Postgres;

use super::Absent;
use crate::{Options, cores, scratch_folder};

pub const NAME: &str = "A PostgreSQL function";
pub const CLIENTS: usize = 16;

/// Transfers a second.
pub fn transfers(options: &Options, from_one_account: bool) -> anyhow::Result<f64> {
    let schema = fs::read_to_string(super::script("postgres-ledger.sql")?)?;
    let postgres = Postgres::start()?.ok_or_else(|| Absent("postgresql is not installed".into()))?;
    let url = postgres.create_database()?;
    postgres.query(&url, &schema)?;

    // The file gives pgbench's script as an indented part of its first comment.
    let script: Vec<_> = schema.lines().filter_map(|line| line.strip_prefix("--   ")).collect();
    let folder = scratch_folder()?;
    let script_path = folder.path().join("transfer.sql");
    let payer = if from_one_account { "0" } else { "random(0, 999)" };
    fs::write(&script_path, script.join("\n").replacen("random(0, 999)", payer, 1))?;

    let mut answered = 0;
    let mut run = |seconds: u64| {
        let (clients, threads) = (format!("--client={CLIENTS}"), format!("--jobs={}", cores().min(CLIENTS)));
        let (time, file) = (format!("--time={seconds}"), format!("--file={}", script_path.display()));
        let args = ["--no-vacuum", "--protocol=prepared", &clients, &threads, &time, &file, &url];
        let summary = postgres.run("pgbench", &args)?;
        let number = |label: &str| {
            let text = summary.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
            text.and_then(|text| text.parse::<f64>().ok()).with_context(|| format!("no `{label}` in:\n{summary}"))
        };
        // Before version 15 there is no such line, and a failure ends pgbench.
        ensure!(number("number of failed transactions:").unwrap_or(0.0) == 0.0, "transfers failed:\n{summary}");
        answered += number("number of transactions actually processed:")? as u64;
        number("tps =")
    };
    run(options.warm_up_seconds())?;
    let per_second = run(options.seconds)?;
    let entries: u64 = postgres.query(&url, "SELECT count(*) FROM entries")?.parse()?;
    ensure!(entries == 2 * answered, "{answered} transfers were answered, but there are {entries} entries");
    Ok(per_second)
}
