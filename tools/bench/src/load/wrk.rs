//! Runs one of the peers' load scripts under wrk, with one thread as they ask.

use std::{fs, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::{Load, TIMEOUT};
use crate::{peers, report::Figure, scratch_folder};

/// By itself wrk takes any status below 400 for success, and keeps no record of what it sent.
const WRAPPER: &str = r#"
dofile(os.getenv("SCRIPT"))
local format, sent, wrong = wrk.format, io.open("sent", "a"), io.open("wrong", "a")
local payer, wanted = os.getenv("PAYER"), tonumber(os.getenv("STATUS"))
function wrk.format(method, path, headers, body)
  if body and payer then body = body:gsub('"from":"%w+"', '"from":"' .. payer .. '"') end
  if body then sent:write(body, "\n") end
  return format(method, path, headers, body)
end
function response(status, headers, body)
  if status ~= wanted or headers["idempotent-replayed"] then wrong:write(status, " ", body or "", "\n") end
end
function done(run, latency)
  local e = run.errors
  print(string.format('{"answered":%d,"elapsed_us":%d,"lost":%d,"p50_us":%d,"p99_us":%d}', run.requests, run.duration,
    e.connect + e.read + e.write + e.timeout, latency:percentile(50), latency:percentile(99)))
end
"#;

pub struct Wrk {
    script: PathBuf,
}

pub struct Run {
    pub figure: Figure,
    pub answered: usize,
    /// A body a line. wrk does not wait for its last requests, so a few more than were answered.
    pub sent: String,
}

#[derive(Deserialize)]
struct Summary {
    answered: usize,
    elapsed_us: f64,
    lost: u64,
    p50_us: u64,
    p99_us: u64,
}

impl Wrk {
    pub fn find(script: &str) -> Result<Self, peers::Absent> {
        peers::program("wrk")?;
        Ok(Self { script: peers::script(script)? })
    }

    /// `variables` are the script's own, or `PAYER` to put one account in every `from`.
    pub fn run(&self, load: &Load, seconds: u64, status: u16, variables: &[(&str, &str)]) -> anyhow::Result<Run> {
        let folder = scratch_folder()?;
        fs::write(folder.path().join("load.lua"), WRAPPER)?;
        let mut wrk = Command::new("wrk");
        wrk.current_dir(&folder).env_remove("RESTATE").env_remove("PAYER").envs(variables.iter().copied());
        wrk.env("SCRIPT", &self.script).env("STATUS", status.to_string()).env("KEY", harness::API_KEY);
        wrk.args(["-t1", "-sload.lua", &format!("-c{}", load.connections), &format!("-d{seconds}")]);
        wrk.arg(format!("--timeout={}", TIMEOUT.as_secs())).arg(format!("http://{}", load.addresses[0]));
        let output = wrk.output().context("cannot run wrk")?;
        let summary = String::from_utf8_lossy(&output.stdout).lines().last().map(serde_json::from_str::<Summary>);
        let Summary { answered, elapsed_us, lost, p50_us, p99_us } = summary
            .and_then(Result::ok)
            .with_context(|| format!("wrk failed: {}", String::from_utf8_lossy(&output.stderr)))?;

        let wrong = fs::read_to_string(folder.path().join("wrong"))?;
        ensure!(wrong.is_empty(), "wanted a fresh {status}, got {}", wrong.lines().next().unwrap_or_default());
        ensure!(lost == 0 && answered > 0, "{answered} requests were answered, and {lost} broke off or timed out");
        let (p50, p99) = (Duration::from_micros(p50_us), Duration::from_micros(p99_us));
        let figure = Figure { per_second: answered as f64 * 1e6 / elapsed_us, p50, p99 };
        Ok(Run { figure, answered, sent: fs::read_to_string(folder.path().join("sent"))? })
    }
}
