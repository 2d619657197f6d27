//! Starts the app beside stand-ins for the App Store and two banks, walks through its main jobs, and keeps serving.

mod audit;
mod purchases;
mod reconciliation;
mod services;
mod stage;
mod wallet;
mod webhook;

use std::{env, net::ToSocketAddrs, thread};

use anyhow::Context;
use harness::{Server, free_address};
use sandbox::AppStore;

use crate::stage::Stage;

const STORE_ADDRESS: &str = "127.0.0.1:3001";

fn main() -> anyhow::Result<()> {
    let exits = env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    let address = match env::var("LISTEN") {
        Ok(listen) => listen.to_socket_addrs().ok().and_then(Iterator::min).context("LISTEN is no address and port")?,
        Err(_) if exits => free_address(),
        Err(_) => ([127, 0, 0, 1], 3000).into(),
    };
    anyhow::ensure!(address.ip().is_loopback(), "the demo's keys are public, so LISTEN must be a loopback address");
    let usual_store = (!exits && address.port() == 3000).then(|| AppStore::start_on(STORE_ADDRESS.parse()?));
    let store = usual_store.and_then(Result::ok).map_or_else(AppStore::start, Ok)?;

    println!("Starting Onceward. The first start compiles its components for this machine.");
    let settings =
        store.settings().into_iter().chain(store.api_key_settings()).chain([("retry_base_ms".into(), "200".into())]);
    let server = Server::start(address, settings)?;
    store.deliver_to(format!("{}/v1/apple/notifications", server.url()));
    let stage = Stage { app: server.app(), admin: server.admin(), anyone: server.anyone(), store };

    let receiver = webhook::register(&stage)?;
    let _services = purchases::walk(&stage)
        .and_then(|()| wallet::walk(&stage))
        .and_then(|()| reconciliation::walk(&stage))
        .and_then(|()| audit::walk(&stage, &server.state_dir()))
        .and_then(|()| services::walk(&stage))
        .and_then(|services| webhook::check(&stage, &receiver).map(|()| services))
        .with_context(|| format!("a step went wrong. The app's log:\n{}", server.log()))?;
    println!("\nEvery step gave the expected result.");
    if exits {
        return Ok(());
    }
    let (url, store_url, key) = (server.url(), stage.store.url(), &server.settings["api_key"]);
    println!("\nOnceward is at {url}, with the keys {key} and {}.", server.settings["admin_key"]);
    println!("Its console is at {url}/console/, and takes the second key.");
    println!("Its log is {}. Buy something from the stand-in App Store:\n", server.log_path().display());
    println!(r#"  curl -s {store_url}/purchases -d '{{"customer_id": "me", "product_id": "pro.monthly"}}' |"#);
    println!("    curl -s {url}/v1/receipts -H 'Authorization: Bearer {key}' -d @-\n\nCtrl-C stops the demo.");
    loop {
        thread::park();
    }
}
