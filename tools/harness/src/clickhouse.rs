//! A throwaway ClickHouse on loopback.

use std::{
    fs::{self, File},
    net::SocketAddr,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::ensure;
use tempfile::TempDir;

use crate::{Client, eventually, free_address, project_dir, server::WATCHER};

const PROGRAM: &str = "/usr/sbin/clickhouse-server";
const PASSWORD: &str = "p@ss";

pub struct ClickHouse {
    address: SocketAddr,
    folder: TempDir,
    watcher: Option<Child>,
}

impl ClickHouse {
    /// `None` if it is not installed where Debian puts it.
    pub fn start() -> anyhow::Result<Option<Self>> {
        if !Path::new(PROGRAM).exists() {
            return Ok(None);
        }
        let (address, folder) = (free_address(), tempfile::tempdir_in(project_dir().join("target"))?);
        let config = format!(
            "<yandex><logger><console>1</console><level>warning</level></logger><listen_host>127.0.0.1</listen_host>\
             <http_port>{}</http_port><path>./data/</path><mark_cache_size>100000000</mark_cache_size>\
             <profiles><default/></profiles><quotas><default/></quotas><users><default><password>{PASSWORD}</password>\
             <networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users></yandex>",
            address.port()
        );
        fs::write(folder.path().join("config.xml"), config)?;
        let mut server = Self { address, folder, watcher: None };
        server.restart()?;
        Ok(Some(server))
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.kill()?;
        let log = File::create(self.folder.path().join("log"))?;
        let mut command = Command::new("sh");
        command.args(["-c", WATCHER, "sh", PROGRAM, "--config-file=config.xml"]).current_dir(self.folder.path());
        let mut watcher =
            command.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let serving = eventually("ClickHouse to serve", || match watcher.try_wait() {
            Ok(None) => self.query("SELECT 1").ok().map(|_| true),
            _ => Some(false),
        });
        self.watcher = Some(watcher);
        ensure!(serving?, "ClickHouse did not start:\n{}", fs::read_to_string(self.folder.path().join("log"))?);
        Ok(())
    }

    pub fn kill(&mut self) -> anyhow::Result<()> {
        if let Some(mut watcher) = self.watcher.take() {
            watcher.wait()?;
            eventually("ClickHouse to die", || std::net::TcpStream::connect(self.address).err())?;
        }
        Ok(())
    }

    /// For `archive_url`.
    pub fn url(&self) -> String {
        format!("http://default:{}@{}", PASSWORD.replace('@', "%40"), self.address)
    }

    /// A line a row, with tabs between columns.
    pub fn query(&self, sql: &str) -> anyhow::Result<String> {
        let client = Client::new(&format!("http://{}", self.address)).with("x-clickhouse-user", "default");
        let answer = client.with("x-clickhouse-key", PASSWORD).send("POST", "/", sql)?;
        ensure!(answer.status == 200, "{}", answer.text);
        Ok(answer.text.trim_end().into())
    }
}

impl Drop for ClickHouse {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
