//! An empty handler on the same host, which is the most that any route could do.

use harness::{Daemon, free_address, project_dir};

use crate::{
    Options,
    load::{CONNECTIONS, Load, Request, Work},
    scratch_folder,
};

pub const NAME: &str = "An empty handler";

pub fn per_second(options: &Options) -> anyhow::Result<f64> {
    let (folder, address) = (scratch_folder()?, free_address());
    let mut command = Daemon::command("", "target/debug/onceward");
    command
        .args(["up", "--project", "tools/bench/empty", "--runtime-config", "runtime-config.toml"])
        .current_dir(project_dir());
    command.env("LISTEN", address.to_string()).env("STATE_DIR", folder.path());
    let _host = Daemon::spawn(&mut command, &folder.path().join("log"), address)?;
    Ok(Load::new(&[address], CONNECTIONS).measure(options, &mut Nothing)?.per_second)
}

struct Nothing;

impl Work for Nothing {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        Ok((0..count).map(|_| Request::new("GET", "/", None, "")).collect())
    }

    fn answered(&mut self, _: &[Vec<u8>]) -> anyhow::Result<()> {
        Ok(())
    }
}
