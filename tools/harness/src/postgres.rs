//! A throwaway PostgreSQL on loopback, which syncs every commit and takes enough connections for many apps.

use std::{
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::{Context, ensure};
use tempfile::TempDir;

use crate::{eventually, free_address, project_dir};

/// Becomes the server, which is told to quit when our end of its input closes, however we end. Signal 9 would not do:
/// the server's children leave its process group, and its shared memory would stay behind.
const WATCHER: &str = r#"exec 3<&0; { read _ <&3; kill -QUIT 0; } & exec "$@" 3<&- </dev/null"#;

pub struct Postgres {
    programs: PathBuf,
    port: u16,
    databases: AtomicU32,
    settings: Vec<String>,
    server: Option<Child>,
    folder: TempDir,
}

impl Postgres {
    /// `None` if it is not installed where Debian puts it.
    pub fn start() -> anyhow::Result<Option<Self>> {
        Self::start_with(&[])
    }

    /// Each setting is `name=value`, such as `max_prepared_transactions=100`.
    pub fn start_with(settings: &[&str]) -> anyhow::Result<Option<Self>> {
        let Some(programs) = newest_programs() else { return Ok(None) };
        let owner = Owner::find()?;
        let folder = owner.folder()?;
        let mut initdb = owner.command(&programs.join("initdb"), folder.path());
        output(initdb.args(["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]))?;

        Self::serve(programs, folder, settings).map(Some)
    }

    /// A standby that every commit here waits for, from now on.
    pub fn start_standby(&self) -> anyhow::Result<Self> {
        let (owner, source) = (Owner::find()?, self.url("postgres"));
        let folder = owner.folder()?;
        let mut copy = owner.command(&self.programs.join("pg_basebackup"), folder.path());
        output(copy.args(["-D", "data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "-d", &source]))?;
        let standby = Self::serve(self.programs.clone(), folder, &[])?;
        self.query(&source, "ALTER SYSTEM SET synchronous_standby_names = '*'")?;
        self.query(&source, "SELECT pg_reload_conf()")?;
        let state =
            || self.query(&source, "SELECT sync_state FROM pg_stat_replication").ok().filter(|state| state == "sync");
        eventually("the standby to be synchronous", state).map(|_| standby)
    }

    pub fn promote(&self) -> anyhow::Result<()> {
        self.query(&self.url("postgres"), "SELECT pg_promote()").map(drop)
    }

    fn serve(programs: PathBuf, folder: TempDir, settings: &[&str]) -> anyhow::Result<Self> {
        let settings = settings.iter().map(|setting| setting.to_string()).collect();
        let mut postgres = Self {
            programs,
            port: free_address().port(),
            settings,
            databases: AtomicU32::new(0),
            server: None,
            folder,
        };
        postgres.restart()?;
        Ok(postgres)
    }

    /// Stops it with no checkpoint, as a crash would.
    pub fn crash(&mut self) {
        // Waiting closes the input first.
        let _ = self.server.take().map(|mut server| server.wait());
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.crash();
        let log = File::create(self.folder.path().join("log"))?;
        let mut command = Owner::find()?.command(Path::new("/bin/sh"), self.folder.path());
        command.args(["-c", WATCHER, "sh"]).arg(self.programs.join("postgres"));
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", "", "-N", "1000"]);
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        command.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let mut server = command.spawn().context("cannot start PostgreSQL")?;
        let serving = eventually("PostgreSQL to serve", || match server.try_wait() {
            Ok(None) => self.query(&self.url("postgres"), "SELECT 1").ok().map(|_| true),
            _ => Some(false),
        });
        self.server = Some(server);
        ensure!(serving?, "PostgreSQL did not start:\n{}", fs::read_to_string(self.folder.path().join("log"))?);
        Ok(())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of a fresh, empty database.
    pub fn create_database(&self) -> anyhow::Result<String> {
        let name = format!("onceward_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.query(&self.url("postgres"), &format!("CREATE DATABASE {name}"))?;
        Ok(self.url(&name))
    }

    /// A line a row, with `|` between columns.
    pub fn query(&self, url: &str, sql: &str) -> anyhow::Result<String> {
        self.run("psql", &["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", sql, url])
    }

    /// One of PostgreSQL's own programs. It gets no environment, where a `PG…` variable could redirect it.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.env_clear();
        command
    }

    /// What the program prints.
    pub fn run(&self, program: &str, args: &[&str]) -> anyhow::Result<String> {
        output(self.program(program).args(args))
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The user and group to run the server as, if not our own: it refuses to run as root.
struct Owner(Option<(u32, u32)>);

impl Owner {
    fn find() -> anyhow::Result<Self> {
        let id = |args: &[&str]| anyhow::Ok(output(Command::new("id").args(args))?.parse::<u32>()?);
        Ok(Self(if id(&["-u"])? == 0 { Some((id(&["-u", "postgres"])?, id(&["-g", "postgres"])?)) } else { None }))
    }

    /// On the app's own disk, unless the project lies where this user may not go.
    fn folder(&self) -> anyhow::Result<TempDir> {
        let target = project_dir().join("target");
        let reachable = output(self.command(Path::new("test"), Path::new("/")).arg("-x").arg(&target)).is_ok();
        let parent = if reachable { &target } else { Path::new("/var/tmp") };
        let folder = tempfile::Builder::new().prefix("postgres-").tempdir_in(parent)?;
        if let Some((user, group)) = self.0 {
            chown(folder.path(), Some(user), Some(group))?;
        }
        Ok(folder)
    }

    fn command(&self, program: &Path, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(folder);
        if let Some((user, group)) = self.0 {
            command.uid(user).gid(group);
        }
        command
    }
}

fn newest_programs() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
    let servers = versions.filter(|version| version.path().join("bin/postgres").exists());
    let newest = servers.max_by_key(|version| version.file_name().to_string_lossy().parse::<u32>().ok())?;
    Some(newest.path().join("bin"))
}

fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
