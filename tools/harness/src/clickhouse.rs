//! A throwaway ClickHouse on loopback.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::ensure;
use tempfile::TempDir;

use crate::{Client, Daemon, eventually, free_address, project_dir};

const PROGRAM: &str = "/usr/sbin/clickhouse-server";
const PASSWORD: &str = "p@ss";

pub struct ClickHouse {
    address: SocketAddr,
    daemon: Option<Daemon>,
    folder: TempDir,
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
        let mut server = Self { address, folder, daemon: None };
        server.restart()?;
        Ok(Some(server))
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.kill();
        self.daemon =
            Some(Daemon::start(self.folder.path(), Path::new(PROGRAM), &["--config-file=config.xml"], self.address)?);
        eventually("ClickHouse to serve", || self.query("SELECT 1").ok()).map(drop)
    }

    pub fn kill(&mut self) {
        self.daemon = None;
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
