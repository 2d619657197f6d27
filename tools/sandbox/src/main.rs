//! Runs the stand-in App Store until it is interrupted.

use std::net::SocketAddr;

use clap::Parser;
use sandbox::AppStore;

/// A stand-in App Store. It prints the settings that make Onceward trust it; its keys are new at every start.
#[derive(Parser)]
#[command(name = "onceward-sandbox", version)]
struct Arguments {
    /// The loopback address to serve on.
    #[arg(long, default_value = "127.0.0.1:3100")]
    listen: SocketAddr,
    /// The full URL, on loopback, to post notifications to.
    #[arg(long, value_name = "URL")]
    deliver_to: Option<String>,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let store = AppStore::start_on(arguments.listen)?;
    if let Some(url) = arguments.deliver_to {
        store.try_deliver_to(url)?;
    }
    for (name, value) in store.settings().into_iter().chain(store.api_key_settings()) {
        println!("{name} = {value:?}");
    }
    eprintln!("The stand-in App Store is at {}: POST /purchases, PUT /behaviour, GET /settings", store.url());
    loop {
        std::thread::park();
    }
}
