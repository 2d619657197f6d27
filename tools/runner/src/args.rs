//! The command line. Flags have the names and defaults that they have in `spin up`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Runs a Spin application for development and tests. Variables come from SPIN_VARIABLE_<NAME>.
#[derive(clap::Parser)]
#[command(name = "onceward-runner", version)]
pub struct Args {
    /// The application's manifest.
    #[arg(short, long, value_name = "FILE", default_value = "spin.toml")]
    pub from: PathBuf,

    /// Where to serve HTTP. Port 0 picks a free port.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    pub listen: String,

    /// Where the default database lives [default: .spin beside the manifest].
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// Defines databases and key-value stores.
    #[arg(long, value_name = "FILE")]
    pub runtime_config_file: Option<PathBuf>,

    #[command(flatten)]
    pub reuse: Reuse,
}

/// How long an instance of an HTTP component lives, and how much it takes on.
#[derive(clap::Args, Clone, Copy)]
pub struct Reuse {
    /// Requests that an instance serves in its life.
    #[arg(long, value_name = "COUNT", default_value = "128")]
    pub max_instance_reuse_count: NonZeroUsize,

    /// Requests that an instance serves at a time.
    #[arg(long, value_name = "COUNT", default_value = "16")]
    pub max_instance_concurrent_reuse_count: NonZeroUsize,

    /// How long an idle instance is kept, such as 1s or 2ms.
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = duration)]
    pub idle_instance_timeout: Duration,

    /// How long a request, or the work that follows its response, may take [default: no limit].
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub request_timeout: Option<Duration>,
}

impl Args {
    pub fn state_dir(&self) -> PathBuf {
        self.state_dir.clone().unwrap_or_else(|| self.from.with_file_name(".spin"))
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a whole number and one of s, ms, us or ns";
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let count = text[..text.len() - unit.len()].parse().map_err(|_| EXPECTED)?;
    match unit {
        "" | "s" => Ok(Duration::from_secs(count)),
        "ms" => Ok(Duration::from_millis(count)),
        "us" => Ok(Duration::from_micros(count)),
        "ns" => Ok(Duration::from_nanos(count)),
        _ => Err(EXPECTED),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn defaults_are_spins() {
        let args = Args::parse_from(["onceward-runner", "--from", "app/spin.toml"]);
        assert_eq!(args.state_dir(), PathBuf::from("app/.spin"));
        assert_eq!(args.reuse.max_instance_reuse_count.get(), 128);
        assert_eq!(args.reuse.max_instance_concurrent_reuse_count.get(), 16);
        assert_eq!(args.reuse.idle_instance_timeout, Duration::from_secs(1));
        assert_eq!(args.reuse.request_timeout, None);
    }

    #[test]
    fn a_duration_is_a_whole_number_and_a_unit() {
        assert_eq!(duration("3"), Ok(Duration::from_secs(3)));
        assert_eq!(duration("2ms"), Ok(Duration::from_millis(2)));
        for text in ["", "ms", "1.5s", "-1s", "1m", "1s..2s"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
