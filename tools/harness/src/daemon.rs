//! A server's processes, which end when it is dropped.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, ensure};

use crate::eventually;

/// Runs its arguments, and kills its own process group with signal 9 when they end or its input closes. So no server
/// outlives us, however we end.
const WATCHER: &str = r#"("$@"; kill -9 0) & read _; kill -9 0"#;

pub struct Daemon {
    watcher: Child,
    address: SocketAddr,
}

impl Daemon {
    /// A command for [`Self::spawn`]. `prelude` is shell that runs first.
    pub fn command(prelude: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("{prelude}{WATCHER}"), "sh"]).arg(program);
        command
    }

    /// Returns once it listens at `address`. It gets no environment, where a variable could override its settings.
    pub fn start(folder: &Path, program: &Path, args: &[&str], address: SocketAddr) -> anyhow::Result<Self> {
        let log = folder.join(format!("log-{}", address.port()));
        Self::spawn(Self::command("", program).args(args).current_dir(folder).env_clear(), &log, address)
    }

    pub fn spawn(command: &mut Command, log_path: &Path, address: SocketAddr) -> anyhow::Result<Self> {
        let log = File::options().create(true).append(true).open(log_path)?;
        command.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let mut daemon = Self { watcher: command.spawn().context("cannot start a server")?, address };
        let listening = eventually("a server to listen", || match daemon.watcher.try_wait() {
            Ok(None) => TcpStream::connect(address).ok().map(|_| true),
            _ => Some(false),
        })?;
        ensure!(listening, "a server did not start:\n{}", fs::read_to_string(log_path)?);
        Ok(daemon)
    }

    /// `STOP` freezes all its processes, and `CONT` thaws them.
    pub fn signal(&self, name: &str) -> anyhow::Result<()> {
        let kill = Command::new("/bin/sh")
            .args(["-c", r#"kill -s "$0" -- "-$1""#, name, &self.watcher.id().to_string()])
            .output()?;
        ensure!(kill.status.success(), "cannot send {name}");
        Ok(())
    }

    /// The most memory that each of its processes has had, added up. Linux only.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        let of_process = |folder: &Path| {
            let status = fs::read_to_string(folder.join("status")).ok()?;
            let number = |name| {
                status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
            };
            let stat = fs::read_to_string(folder.join("stat")).ok()?;
            let group = stat.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse::<u32>().ok()?;
            number("VmHWM:").filter(|_| group == self.watcher.id())
        };
        Some(fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| of_process(&entry.path())).sum::<u64>() << 10)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // A frozen watcher could not act. Waiting closes its input first.
        if matches!(self.watcher.try_wait(), Ok(None)) {
            let _ = self.signal("CONT");
        }
        let _ = self.watcher.wait();
        let _ = eventually("a server to die", || TcpStream::connect(self.address).err());
    }
}
