//! Apple's own Node library in front of SQLite, with its chain cache on and no calls to Apple.

use std::{fs, net::SocketAddr};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use harness::free_address;
use sandbox::Signer;
use tempfile::TempDir;

use super::npm::Packages;
use crate::{
    load::{CONNECTIONS, Load},
    scratch_folder,
};
use harness::Daemon;

pub const NAME: &str = "Apple's Node library 3.1, cached";
const PACKAGES: &[&str] = &["@apple/app-store-server-library@3.1.0", "better-sqlite3@12"];

pub struct AppleLibrary {
    address: SocketAddr,
    _server: Daemon,
    folder: TempDir,
}

impl AppleLibrary {
    pub fn start(trusted: &Signer) -> anyhow::Result<Self> {
        let script = super::script("apple-node.mjs")?;
        let packages = Packages::install("apple", PACKAGES, &["better-sqlite3"])?;
        let (folder, address) = (scratch_folder()?, free_address());
        fs::write(folder.path().join("root.der"), BASE64_STANDARD.decode(trusted.root_base64())?)?;
        let args = ["root.der", "peer.db", &address.port().to_string(), "cached"];
        Ok(Self { address, _server: packages.serve(&script, folder.path(), &args, address)?, folder })
    }

    pub fn load(&self) -> Load {
        Load::new(&[self.address], CONNECTIONS)
    }

    pub fn check(&self, answered: usize) -> anyhow::Result<()> {
        let database = rusqlite::Connection::open(self.folder.path().join("peer.db"))?;
        let granted: usize = database.query_row("SELECT count(*) FROM entitlements", [], |row| row.get(0))?;
        ensure!(granted == answered, "{answered} notifications were answered, but {granted} took effect");
        Ok(())
    }
}
