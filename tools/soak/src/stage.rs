//! The app, its accounts, and a stand-in for each service that it calls.

use anyhow::Context;
use harness::{Server, free_address};
use sandbox::{
    AppStore, Receiver,
    participants::{Bank, Participant, Payments, Served, Stock},
};
use serde_json::{Value, json};

pub const MAIN_FILE: &str = "sqlite_db.db";
pub const DATABASE_FILES: [&str; 2] = [MAIN_FILE, "audit.db"];
/// They may go negative, so that no answer depends on the order of requests.
pub const PAYERS: [&str; 4] = ["a", "b", "c", "d"];
/// It never has anything, on the ledger or at the payment service.
pub const PAUPER: &str = "pauper";
pub const CREDITS_A_PACK: i64 = 100;
/// More than any run spends.
pub const PLENTY: u32 = 1_000_000_000;
/// A call that a killed process was making is made again 8 seconds after this.
const CALL_TIMEOUT_MS: i64 = 2_000;

pub struct Neighbours {
    pub store: AppStore,
    pub cards: Payments,
    pub depot: Stock,
    pub north: Bank,
    pub south: Bank,
    /// Only once [`Stage::add_webhook`] has run.
    pub receiver: Option<Receiver>,
    served: Vec<Served>,
}

pub struct Stage {
    pub server: Server,
    pub neighbours: Neighbours,
}

impl Stage {
    pub fn start() -> anyhow::Result<Self> {
        let mut stage = Self::stopped()?;
        stage.open()?;
        Ok(stage)
    }

    /// [`Self::open`] starts it.
    pub fn stopped() -> anyhow::Result<Self> {
        let store = AppStore::start()?;
        let settings = store.settings().into_iter().chain([("retry_base_ms".into(), "20".into())]);
        let neighbours = Neighbours {
            store,
            cards: Payments::new(),
            depot: Stock::new(),
            north: Bank::new(),
            south: Bank::new(),
            receiver: None,
            served: Vec::new(),
        };
        Ok(Self { server: Server::stopped(free_address(), settings)?, neighbours })
    }

    pub fn open(&mut self) -> anyhow::Result<()> {
        self.server.restart()?;
        let (admin, Neighbours { cards, depot, north, south, served, .. }) =
            (self.server.admin(), &mut self.neighbours);
        cards.open_account("alice", PLENTY.into());
        cards.open_account(PAUPER, 0);
        depot.add("mug", PLENTY);
        north.open_account("alice", "coins", PLENTY.into());
        south.open_account("bob", "coins", 0);
        let participants: [(_, &Participant); 4] =
            [("cards", cards), ("depot", depot), ("north", north), ("south", south)];
        for (name, participant) in participants {
            let service = participant.serve()?;
            let registered = admin.put(&format!("/v1/admin/participants/{name}"), &destination(service.url()))?;
            participant.set_secret(registered.with_status(200)?["secret"].as_str().context("no secret came")?)?;
            served.push(service);
        }
        for account in PAYERS.into_iter().chain([PAUPER]) {
            let terms = json!({"asset": "coins", "allow_negative": account != PAUPER});
            admin.put(&format!("/v1/accounts/{account}"), &terms)?.with_status(201)?;
        }
        admin.put("/v1/admin/products/pack", &json!({"credits": {"coins": CREDITS_A_PACK}}))?.with_status(200).map(drop)
    }

    /// It is owed every event from the first.
    pub fn add_webhook(&mut self) -> anyhow::Result<()> {
        let (admin, receiver) = (self.server.admin(), self.neighbours.receiver.insert(Receiver::start()?));
        admin.put("/v1/admin/webhooks/all", &destination(receiver.url()))?.with_status(200)?;
        admin.post("/v1/admin/webhooks/all/replay", &json!({"after": 0}))?.with_status(200).map(drop)
    }
}

/// Does what the timer would do some seconds after a start, so that the audit ledger and the outbox are at work too.
pub fn tick(server: &Server) -> anyhow::Result<()> {
    server.admin().with("prefer", "respond-async").send("POST", "/v1/drain", ()).map(drop)
}

fn destination(url: &str) -> Value {
    json!({"url": url, "timeout_ms": CALL_TIMEOUT_MS, "max_in_flight": 500})
}
