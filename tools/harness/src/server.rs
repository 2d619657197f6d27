//! One running copy of the app, with a state folder of its own.

use std::{
    collections::BTreeMap,
    env, fs,
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    process::{self, Command},
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::{anyhow, ensure};
use tempfile::TempDir;

use crate::{Client, Daemon, PATIENCE, eventually, project_dir};

pub const API_KEY: &str = "demo-app-key";
pub const ADMIN_KEY: &str = "demo-admin-key";
/// What the app must stay under, whatever it is sent.
pub const MEMORY_CAP_MIB: u64 = 1_536;

pub struct Server {
    pub address: SocketAddr,
    /// By name. An empty one is left unset, and a change holds from the next start. `RUNTIME_CONFIG_FILE` counts as one.
    pub settings: BTreeMap<String, String>,
    /// From the next start, no file may grow past this, as if the disk were full.
    pub file_limit_blocks: Option<u32>,
    /// From the next start, a program and its arguments that run the app, such as a tracer.
    pub wrapper: Vec<String>,
    /// While it runs. It comes before the folder, so that it is dropped first.
    pub daemon: Option<Daemon>,
    folder: TempDir,
}

/// A port below those that the system lends to clients, so that it stays free across a restart.
pub fn free_address() -> SocketAddr {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = process::id().wrapping_mul(211).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
        let address = SocketAddr::from(([127, 0, 0, 1], 10_000 + offset as u16));
        // Binding would tell too, but a child being started on another thread could inherit the socket for a moment.
        if TcpStream::connect(address).is_err() {
            return address;
        }
    }
}

impl Server {
    pub fn start(address: SocketAddr, settings: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let mut server = Self::stopped(address, settings)?;
        server.restart()?;
        Ok(server)
    }

    /// [`Self::restart`] starts it.
    pub fn stopped(address: SocketAddr, settings: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let keys = [("api_key".into(), API_KEY.into()), ("admin_key".into(), ADMIN_KEY.into())];
        // Beside the build, since the usual place for temporary files may be memory, where a sync means nothing.
        let folder = tempfile::Builder::new().prefix("state-").tempdir_in(project_dir().join("target"))?;
        ensure!(TcpStream::connect(address).is_err(), "{address} is in use; choose another with LISTEN");
        Ok(Self {
            address,
            settings: keys.into_iter().chain(settings).collect(),
            file_limit_blocks: None,
            wrapper: Vec::new(),
            folder,
            daemon: None,
        })
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.kill()?;
        let limit =
            self.file_limit_blocks.map(|blocks| format!("trap '' XFSZ; ulimit -f {blocks};")).unwrap_or_default();
        let words: Vec<_> = self.wrapper.iter().map(String::as_str).chain(["target/debug/onceward", "up"]).collect();
        let mut command = Daemon::command(&limit, words[0]);
        self.configure(command.args(&words[1..]).current_dir(project_dir()));
        self.daemon = Some(Daemon::spawn(&mut command, &self.log_path(), self.address)?);
        eventually("the app to serve", || self.anyone().get("/healthz").ok()).map(drop)
    }

    fn configure(&self, command: &mut Command) {
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SPIN_VARIABLE_")) {
            command.env_remove(name);
        }
        command.env_remove("RUNTIME_CONFIG_FILE").envs(self.settings.get_key_value("RUNTIME_CONFIG_FILE"));
        let settings = self.settings.iter().filter(|(_, value)| !value.is_empty());
        command.envs(settings.map(|(name, value)| (format!("SPIN_VARIABLE_{}", name.to_uppercase()), value)));
        command.env("LISTEN", self.address.to_string()).env("STATE_DIR", self.state_dir());
    }

    /// Runs `onceward` on this deployment, and returns what it prints.
    pub fn command(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut command = Command::new(project_dir().join("target/debug/onceward"));
        self.configure(command.args(arguments).env("RUST_BACKTRACE", "0"));
        let output = command.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// `kill -9` for every process of the app.
    pub fn kill(&mut self) -> anyhow::Result<()> {
        self.daemon = None;
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn anyone(&self) -> Client {
        Client::new(&self.url())
    }

    pub fn app(&self) -> Client {
        self.anyone().bearer(&self.settings["api_key"])
    }

    pub fn admin(&self) -> Client {
        self.anyone().bearer(&self.settings["admin_key"])
    }

    pub fn state_dir(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// A database in the state folder. The connection runs no checkpoint that could race the app's commits.
    pub fn open_sqlite(&self, file: &str) -> anyhow::Result<rusqlite::Connection> {
        let database = rusqlite::Connection::open(self.state_dir().join(file))?;
        database.busy_timeout(PATIENCE)?;
        database.pragma_update(None, "wal_autocheckpoint", 0)?;
        Ok(database)
    }

    /// Fails if a component has trapped.
    pub fn check_log(&self) -> anyhow::Result<()> {
        let log = self.log();
        let trap = ["panicked", "wasm trap"].into_iter().filter_map(|sign| log.find(sign)).min();
        let excerpt = |at| log[log.floor_char_boundary(usize::saturating_sub(at, 2_000))..].chars().take(4_000);
        trap.map_or(Ok(()), |at| Err(anyhow!("a component trapped:\n{}", String::from_iter(excerpt(at)))))
    }

    /// Fails if the app's processes have ever had more than the cap between them. Otherwise gives their peak, on Linux.
    pub fn check_memory(&self) -> anyhow::Result<Option<u64>> {
        let peak_mib = self.daemon.as_ref().and_then(Daemon::peak_memory_bytes).map(|bytes| bytes >> 20);
        ensure!(
            peak_mib <= Some(MEMORY_CAP_MIB),
            "the host has had {} MiB, over {MEMORY_CAP_MIB}",
            peak_mib.unwrap_or_default()
        );
        Ok(peak_mib)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log_path()).unwrap_or_default()
    }
}
