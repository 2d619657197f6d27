//! A throwaway Redis on loopback, which keeps nothing on disk.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
};

use tempfile::TempDir;

use crate::{Daemon, free_address, project_dir};

const PROGRAM: &str = "/usr/bin/redis-server";

pub struct Redis {
    address: SocketAddr,
    daemon: Option<Daemon>,
    folder: TempDir,
}

impl Redis {
    /// `None` if it is not installed where Debian puts it.
    pub fn start() -> anyhow::Result<Option<Self>> {
        if !Path::new(PROGRAM).exists() {
            return Ok(None);
        }
        let mut redis =
            Self { address: free_address(), daemon: None, folder: tempfile::tempdir_in(project_dir().join("target"))? };
        redis.restart()?;
        Ok(Some(redis))
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.daemon = None;
        let args = ["--bind", "127.0.0.1", "--port", &self.address.port().to_string(), "--save", ""];
        self.daemon = Some(Daemon::start(self.folder.path(), Path::new(PROGRAM), &args, self.address)?);
        Ok(())
    }

    /// The setting that makes an app keep its tokens here.
    pub fn setting(&self) -> anyhow::Result<(String, String)> {
        let path = self.folder.path().join("runtime-config.toml");
        fs::write(
            &path,
            format!("log_dir = ''\n[key_value_store.default]\ntype = 'redis'\nurl = 'redis://{}'\n", self.address),
        )?;
        Ok(("RUNTIME_CONFIG_FILE".into(), path.display().to_string()))
    }

    /// The first line of its reply.
    pub fn ask(&self, command: &str) -> anyhow::Result<String> {
        let (mut stream, mut line) = (TcpStream::connect(self.address)?, String::new());
        write!(stream, "{command}\r\n")?;
        BufReader::new(stream).read_line(&mut line)?;
        Ok(line.trim_end().into())
    }
}
