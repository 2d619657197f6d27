//! A peer's server process, which ends when it is dropped.

use std::{
    fs,
    net::{SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::ensure;
use harness::eventually;
use tempfile::NamedTempFile;

/// Runs its arguments, and kills its own process group when they end or its input closes. So no peer outlives us,
/// however we end.
const WATCHER: &str = r#"("$@"; kill -9 0) & read _; kill -9 0"#;

pub struct Daemon {
    watcher: Child,
    address: SocketAddr,
}

impl Daemon {
    /// Returns once it listens at `address`. It gets no environment, where a variable could override its settings.
    pub fn start(folder: &Path, program: &Path, args: &[&str], address: SocketAddr) -> anyhow::Result<Self> {
        let log = NamedTempFile::new_in(folder)?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHER, "sh"]).arg(program).args(args).current_dir(folder).env_clear();
        command.process_group(0).stdin(Stdio::piped());
        command.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        let mut daemon = Self { watcher: command.spawn()?, address };
        let listening = eventually("the peer to listen", || match daemon.watcher.try_wait() {
            Ok(None) => TcpStream::connect(address).ok().map(|_| true),
            _ => Some(false),
        })?;
        ensure!(listening, "{} did not start:\n{}", program.display(), fs::read_to_string(&log)?);
        Ok(daemon)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the input first.
        let _ = self.watcher.wait();
        let _ = eventually("the peer to die", || TcpStream::connect(self.address).err());
    }
}
