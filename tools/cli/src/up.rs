//! Starts the app on Spin or on the runner. The host takes this process's place, so signals reach it directly.

use std::{
    env, fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    os::unix::process::CommandExt,
    path::{self, Path, PathBuf},
    process::{self, Command},
};

use anyhow::Context;

use crate::{data, keys, manifest};

#[derive(clap::Args)]
pub struct Up {
    #[arg(long, env = "LISTEN", default_value = "127.0.0.1:3000", value_parser = resolve)]
    listen: SocketAddr,
    /// Holds the database and the keys.
    #[arg(long, env = "STATE_DIR", default_value = ".onceward")]
    state_dir: PathBuf,
    /// By default, Spin if it is on PATH.
    #[arg(long, env = "ONCEWARD_HOST")]
    host: Option<Host>,
    /// The folder that has `spin.toml`. By default this one, or else the package that the command came in.
    #[arg(long)]
    project: Option<PathBuf>,
    /// Spin's runtime config, in place of the project's own.
    #[arg(long, env = "RUNTIME_CONFIG_FILE")]
    runtime_config: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    Spin,
    Runner,
}

impl Up {
    pub fn run(self) -> anyhow::Result<()> {
        let state_dir = path::absolute(&self.state_dir)?;
        let lock = data::lock_file(&state_dir)?;
        lock.try_lock_shared().ok().context("a restore or a move is under way in the state folder")?;
        let on_postgres = keys::setting("database_url").is_some();
        let advice = "this deployment was moved to PostgreSQL; set SPIN_VARIABLE_DATABASE_URL";
        anyhow::ensure!(on_postgres || !state_dir.join(data::MOVED_FILE).exists(), advice);
        sync_logs(&state_dir).context("cannot sync the state folder")?;
        let variables = [
            ("SPIN_VARIABLE_API_KEY", keys::find_or_make("api_key", &state_dir)?),
            ("SPIN_VARIABLE_ADMIN_KEY", keys::find_or_make("admin_key", &state_dir)?),
            ("SPIN_VARIABLE_NODE_NAME", format!("{:x}", getrandom::u64()?)),
            ("SPIN_VARIABLE_NODE_CORES", std::thread::available_parallelism().map_or(1, usize::from).to_string()),
            ("SPIN_VARIABLE_SELF_URL", keys::setting("self_url").unwrap_or_else(|| self.own_url())),
        ];
        let project = self.project()?;
        let [manifest, runtime_config] = manifest::derive(&project, self.runtime_config.as_deref(), &state_dir)?;
        let has_spin = || Command::new("spin").arg("--version").output().is_ok();
        let mut host = match self.host.unwrap_or_else(|| if has_spin() { Host::Spin } else { Host::Runner }) {
            Host::Spin => spin(&manifest, &state_dir, &variables)?,
            Host::Runner => {
                println!("Running on the bundled runner, which is for development. Production runs on Spin.");
                let beside = env::current_exe()?.with_file_name("onceward-runner");
                Command::new(if beside.exists() { beside } else { project.join("target/runner/onceward-runner") })
            }
        };
        host.envs(variables).args(["--listen", &self.listen.to_string()]).arg("--state-dir").arg(state_dir);
        // Instances that live longer and take more requests at once commit larger groups. They shed load themselves.
        host.args(["--max-instance-reuse-count", "100000000", "--max-instance-concurrent-reuse-count", "1024"]);
        // A quiet app then keeps its connections, statements and signature tables.
        host.args(["--idle-instance-timeout", "10s"]);
        host.arg("--from").arg(manifest).arg("--runtime-config-file").arg(runtime_config);
        // The host inherits the lock, which tells a restore that the app is running. The tick must not, as it ends later.
        rustix::io::fcntl_setfd(&lock, rustix::io::FdFlags::empty())?;
        Err(host.exec()).with_context(|| format!("cannot start {}", host.get_program().display()))
    }

    fn project(&self) -> anyhow::Result<PathBuf> {
        let package = env::current_exe()?.ancestors().nth(2).map(PathBuf::from);
        let usual = [".".into()].into_iter().chain(package).find(|folder: &PathBuf| folder.join("spin.toml").exists());
        Ok(path::absolute(self.project.clone().or(usual).context("there is no spin.toml here; give --project")?)?)
    }

    fn own_url(&self) -> String {
        let mut address = self.listen;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("http://{address}")
    }
}

fn spin(manifest: &Path, state_dir: &Path, variables: &[(&str, String)]) -> anyhow::Result<Command> {
    let mut spin = Command::new("spin");
    spin.arg("up");
    let defaults = [
        // Its span for an outside call would replace our `traceparent` with that of a new trace.
        ("SPIN_OTEL_TRACING_LEVEL", "info,spin_factor_outbound_http=off"),
        // A burst can start more instances than its pool's 1,000, and it would then answer 500 to all that it has queued.
        ("SPIN_WASMTIME_POOLING", "0"),
    ];
    spin.envs(defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    if ["WASMTIME_CACHE_FILE", "DISABLE_WASMTIME_CACHE"].iter().all(|name| env::var_os(name).is_none()) {
        // From its 256th start, Spin would recompress its compiled code while it serves, with a core and 200 MB.
        let config = toml::toml! { [cache] optimized-compression-level = 3 };
        spin.env("WASMTIME_CACHE_FILE", manifest::write(state_dir, "wasmtime-cache.toml", &config)?);
    }
    let plugins = Command::new("spin").args(["plugins", "list", "--installed"]).output().context("cannot run spin")?;
    if String::from_utf8_lossy(&plugins.stdout).contains("trigger-cron") {
        return Ok(spin);
    }
    println!("Spin's cron plugin is missing (`spin plugins install trigger-cron`), so `onceward` ticks in its place.");
    let manifest: toml::Table = fs::read_to_string(manifest)?.parse()?;
    let components =
        manifest.get("component").and_then(toml::Value::as_table).context("spin.toml has no components")?;
    for name in components.keys().filter(|name| *name != "ticker") {
        spin.args(["--component-id", name]);
    }
    let mut tick = Command::new(env::current_exe()?);
    tick.args(["tick", "--parent", &process::id().to_string()]).envs(variables.iter().cloned()).spawn()?;
    Ok(spin)
}

/// A process that was killed between writing a commit and syncing it leaves one that SQLite will find and answer from.
fn sync_logs(state_dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(state_dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "db-wal") {
            fs::File::open(path)?.sync_all()?;
        }
    }
    Ok(())
}

fn resolve(text: &str) -> Result<SocketAddr, String> {
    let address = text.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    address.filter(|address| address.port() != 0).ok_or("give an address and a port, such as 127.0.0.1:3000".into())
}
