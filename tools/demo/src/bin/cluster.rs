//! Starts three nodes and their PostgreSQL on loopback, shows that they are one app, and keeps serving.

use std::{env, net::SocketAddr, thread};

use anyhow::{Context, ensure};
use harness::{ADMIN_KEY, API_KEY, Cluster, Postgres, at_once, free_address};
use serde_json::json;

fn main() -> anyhow::Result<()> {
    let exits = env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    let addresses =
        [3000, 3001, 3002].map(|port| if exits { free_address() } else { SocketAddr::from(([127, 0, 0, 1], port)) });
    let postgres = Postgres::start()?.context("a cluster needs Debian's or Ubuntu's postgresql package")?;
    let Cluster { nodes, database_url } = Cluster::start(&postgres, &addresses, |_| Vec::new())?;
    println!("PostgreSQL is at {database_url}, and its data goes when this stops.");
    nodes
        .iter()
        .for_each(|node| println!("A node is at {}, with its log in {}.", node.url(), node.log_path().display()));

    nodes[0].app().put("/v1/accounts/mint", &json!({"asset": "coins", "allow_negative": true}))?.with_status(201)?;
    let transfer = json!({"from": "mint", "to": "customer:me:coins", "amount": 5});
    for answer in at_once(nodes.len(), |index| nodes[index].app().key("once").post("/v1/transfers", &transfer)) {
        answer?.with_status(201)?;
    }
    let account = nodes[2].app().get("/v1/accounts/customer:me:coins")?.with_status(200)?;
    println!("One transfer of 5 was sent to all three at once, and the balance is {}.", account["balance"]);
    ensure!(account["balance"] == 5, "it did not take effect once");
    if exits {
        return Ok(());
    }
    println!("The keys are {API_KEY} and {ADMIN_KEY}. Ctrl-C stops everything.");
    loop {
        thread::park();
    }
}
