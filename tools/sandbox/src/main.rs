//! Runs the stand-ins until it is interrupted.

use std::net::SocketAddr;

use anyhow::Context;
use clap::Parser;
use sandbox::{
    AppStore,
    participants::{Bank, Participant, Payments, Stock},
};

/// A stand-in App Store, two banks, a stock service and a payment service. It prints the settings that make Onceward
/// trust the App Store. Keys and balances are new at every start.
#[derive(Parser)]
#[command(name = "onceward-sandbox", version)]
struct Arguments {
    /// The App Store's loopback address. The others take the next four ports, or any free ones if the port is 0.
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

    let mut address = arguments.listen;
    let mut servers = Vec::new();
    for (name, participant) in seeded_participants() {
        if address.port() != 0 {
            address.set_port(address.port().checked_add(1).context("--listen leaves no room for four more ports")?);
        }
        let served = participant.serve_on(address)?;
        eprintln!("The {name} is at {}: GET /books, PUT /behaviour, PUT /secret", served.url());
        servers.push(served);
    }
    loop {
        std::thread::park();
    }
}

fn seeded_participants() -> [(&'static str, Participant); 4] {
    let (north, south, stock, payments) = (Bank::new(), Bank::new(), Stock::new(), Payments::new());
    north.open_account("alice", "EUR", 100_000);
    north.open_account("bob", "EUR", 5_000);
    south.open_account("carol", "EUR", 100_000);
    south.open_account("dave", "EUR", 0);
    south.close_account("dave");
    stock.add("mug", 50);
    stock.add("poster", 1);
    payments.open_account("alice", 100_000);
    payments.open_account("bob", 500);
    [("north bank", &*north), ("south bank", &*south), ("stock service", &*stock), ("payment service", &*payments)]
        .map(|(name, participant)| (name, participant.clone()))
}
