//! Restate in its best case: two partitions, and one durable invocation that moves both balances.

use std::{fs, net::SocketAddr};

use anyhow::{Context, ensure};
use harness::{Client, eventually, free_address};
use serde_json::json;

use super::npm::{Packages, platform};
use crate::{
    Options,
    load::{CONNECTIONS, Load, wrk::Wrk},
    report::Figure,
    scratch_folder,
};
use harness::Daemon;

pub const NAME: &str = "Restate 1.8";
const PACKAGES: &[&str] = &["@restatedev/restate-server@1.8.1", "@restatedev/restate-sdk@1.17.2"];

#[derive(Clone, Copy)]
pub struct Figures {
    pub busy: Figure,
    /// With one connection.
    pub alone: Figure,
    /// Of the server and its handlers, after the busy load.
    pub peak_bytes: u64,
}

pub fn transfers(options: &Options) -> anyhow::Result<Figures> {
    run(options, &Wrk::find("transfers.lua")?, "1")
}

pub fn sagas(options: &Options, wrk: &Wrk, participant_url: &str) -> anyhow::Result<Figures> {
    run(options, wrk, participant_url)
}

/// `variable` is what the script takes in `RESTATE`.
fn run(options: &Options, wrk: &Wrk, variable: &str) -> anyhow::Result<Figures> {
    let script = super::script("restate-transfer.mjs")?;
    let packages = Packages::install("restate", PACKAGES, &[])?;
    let folder = scratch_folder()?;
    let [handlers, ingress, admin] = [(); 3].map(|()| free_address());
    let node = packages.serve(&script, folder.path(), &[&handlers.port().to_string()], handlers)?;
    fs::write(folder.path().join("restate.toml"), config(ingress, admin))?;
    let program = packages.path(&format!("@restatedev/restate-server-{}/bin/restate-server", platform()));
    let server = Daemon::start(folder.path(), &program, &["--config-file", "restate.toml"], ingress)?;

    let admin = json_client(admin);
    let deployment = json!({"uri": format!("http://{handlers}")});
    eventually("Restate to take the handlers", || admin.post("/deployments", &deployment).ok()?.with_status(201).ok())?;
    // It listens before its partitions serve. Enough wallets are tried to reach both.
    for wallet in 0..64 {
        let (path, nothing) = (format!("/wallets/{wallet}/transfer"), json!({"from": "a0", "to": "a1", "amount": 0}));
        eventually("Restate to serve", || json_client(ingress).post(&path, &nothing).ok()?.with_status(200).ok())?;
    }

    let earlier = succeeded(&admin)?;
    let (mut answered, mut sent) = (0, 0);
    let mut run = |connections, seconds| {
        let run = wrk.run(&Load::new(&[ingress], connections), seconds, 200, &[("RESTATE", variable)])?;
        answered += run.answered;
        sent += run.sent.lines().count();
        anyhow::Ok(run.figure)
    };
    let mut measure = |connections| {
        run(connections, options.warm_up_seconds())?;
        run(connections, options.seconds)
    };
    let busy = measure(CONNECTIONS)?;
    let peak_bytes = [node.peak_memory_bytes(), server.peak_memory_bytes()].into_iter().flatten().sum();
    let figures = Figures { busy, alone: measure(1)?, peak_bytes };
    let done = succeeded(&admin)? - earlier;
    ensure!((answered..=sent).contains(&done), "{answered} requests were answered, but {done} are on record");
    Ok(figures)
}

fn succeeded(admin: &Client) -> anyhow::Result<usize> {
    let query = "SELECT count(*) AS done FROM sys_invocation_status WHERE completion_result = 'success'";
    let reply = admin.post("/query", &json!({"query": query}))?.with_status(200)?;
    Ok(reply["rows"][0]["done"].as_u64().with_context(|| format!("no count in {reply}"))? as usize)
}

fn json_client(address: SocketAddr) -> Client {
    Client::new(&format!("http://{address}"))
        .with("content-type", "application/json")
        .with("accept", "application/json")
}

fn config(ingress: SocketAddr, admin: SocketAddr) -> String {
    format!(
        r#"
        disable-telemetry = true
        default-num-partitions = 2
        log-filter = "warn"
        listen-mode = "tcp"
        bind-ip = "127.0.0.1"
        advertised-host = "127.0.0.1"
        bind-port = {}
        ingress.bind-address = "{ingress}"
        admin.bind-address = "{admin}"
        "#,
        free_address().port()
    )
}
