//! Everything around the product: its instances, their ports, the network, Apple, participants and the faults.

pub mod apple;
mod database;
pub mod faults;
mod instance;
pub mod network;
mod observer;
mod plain_writes;
mod polls;
mod rate_limits;
pub mod server_api;
pub mod services;
mod sql;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use once::Node;

pub use self::database::Start;
use self::{
    apple::Questions,
    database::{Database, File, Session},
    faults::Faults,
    instance::Instance,
    polls::Polls,
    server_api::Api,
    services::Services,
};
use crate::{
    executor::{Executor, Progress},
    history::{History, Moment, Step},
    message::{ADMIN_KEY, PUBLIC_KEY},
    random::Random,
};

/// 2030-01-01T00:00:00Z.
pub const START_MS: i64 = 1_893_456_000_000;
/// Far more than any sound run takes, so that a livelock is reported.
const MAX_STEPS: usize = 3_000_000;
const MAX_ELAPSED_MS: i64 = 3_600_000;
/// The judge tries every order of the requests that may share a commit, so they must be few.
const REQUESTS_AN_INSTANCE: usize = 6;

/// The choices that hold for a whole run.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub instances_a_component: usize,
    /// Of every purchase. `Xcode` needs no signatures, which makes a run several times quicker.
    pub environment: &'static str,
    pub restore_policy: &'static str,
    pub start: Start,
}

impl Setup {
    /// What purchases credit. The ledger's work uses it too, so that credits get spent.
    pub fn coins(&self) -> &'static str {
        if self.environment == "Production" { "coins" } else { "coins.sandbox" }
    }

    fn settings(&self) -> BTreeMap<String, String> {
        let settings = [
            ("api_key", "simulated-app-key"),
            ("admin_key", ADMIN_KEY),
            ("public_key", PUBLIC_KEY),
            ("bundle_id", sandbox::BUNDLE_ID),
            ("app_apple_id", &sandbox::APP_APPLE_ID.to_string()),
            ("apple_root", &apple::root()),
            ("apple_allow_xcode", &(self.environment == "Xcode").to_string()),
            ("apple_receipt_url", "http://production.apple.invalid/verifyReceipt"),
            ("apple_sandbox_receipt_url", "http://sandbox.apple.invalid/verifyReceipt"),
            ("restore_policy", self.restore_policy),
            ("credits_since", "2029-01-01T00:00:00Z"),
            // The longest back-off is then 75 seconds.
            ("retry_base_ms", "100"),
        ];
        settings.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}

#[derive(Clone)]
struct Running {
    instance: Rc<Instance>,
    node: Rc<Node>,
}

pub struct World {
    pub setup: Setup,
    pub random: Random,
    pub executor: Executor,
    pub faults: Faults,
    pub history: RefCell<History>,
    pub tokens: RefCell<BTreeMap<String, i64>>,
    /// The first broken rule that needed no model to see.
    pub violation: RefCell<Option<String>>,
    /// How long each commit has held the lock, in a run that is measured. Such a run is long, so it keeps no moments or
    /// events and has no bound.
    pub lock_times: RefCell<Option<Vec<Duration>>>,
    pub statements_run: Cell<usize>,
    /// Whether the deployment has an audit database. To be set before anything runs.
    pub has_audit: Cell<bool>,
    pub has_webhook: Cell<bool>,
    pub paths: RefCell<BTreeMap<String, bool>>,
    clock_offset_ms: Cell<i64>,
    /// By component and place.
    running: RefCell<BTreeMap<(&'static str, usize), Running>>,
    observers: RefCell<BTreeMap<observer::Clock, Rc<Node>>>,
    questions: Questions,
    api: OnceCell<Api>,
    services: OnceCell<Services>,
    /// By file.
    databases: [OnceCell<Rc<Database>>; 2],
    polls: Polls,
}

impl World {
    pub fn new(setup: Setup, random: Random) -> Rc<Self> {
        Rc::new(Self {
            setup,
            random,
            executor: Executor::default(),
            faults: Faults::default(),
            history: RefCell::default(),
            tokens: RefCell::default(),
            violation: RefCell::default(),
            lock_times: RefCell::default(),
            statements_run: Cell::new(0),
            has_audit: Cell::new(false),
            has_webhook: Cell::new(false),
            paths: RefCell::default(),
            clock_offset_ms: Cell::new(0),
            running: RefCell::default(),
            observers: RefCell::default(),
            questions: Questions::default(),
            api: OnceCell::new(),
            services: OnceCell::new(),
            databases: Default::default(),
            polls: Polls::default(),
        })
    }

    /// Gives the product a key for the App Store Server API. Without one it never reconciles.
    pub fn open_api(&self) {
        self.api.get_or_init(Api::new);
    }

    pub fn api(&self) -> &Api {
        self.api.get().expect("only a run that has opened the API uses it")
    }

    pub fn open_services(&self) {
        self.services.get_or_init(Services::default);
    }

    pub fn services(&self) -> &Services {
        self.services.get().expect("only a run that has opened the services uses them")
    }

    fn session(&self, file: File) -> Session {
        Session::new(self.databases[file as usize].get_or_init(|| Database::open(file, self.setup.start)).clone())
    }

    fn settings(&self) -> BTreeMap<String, String> {
        self.setup.settings().into_iter().chain(self.api.get().into_iter().flat_map(Api::settings)).collect()
    }

    pub fn now_ms(&self) -> i64 {
        START_MS + self.executor.elapsed_ms() + self.clock_offset_ms.get()
    }

    fn is_measured(&self) -> bool {
        self.lock_times.borrow().is_some()
    }

    pub fn record(&self, step: Step) {
        if self.is_measured() {
            return;
        }
        let (elapsed_ms, now_ms) = (self.executor.elapsed_ms(), self.now_ms());
        self.history.borrow_mut().moments.push(Moment { elapsed_ms, now_ms, step });
    }

    pub fn note(&self, note: impl Into<String>) {
        self.record(Step::Note(note.into()));
    }

    /// Notes that a rare path was looked for, and whether it was found.
    pub fn reach(&self, path: &str, is_reached: bool) {
        *self.paths.borrow_mut().entry(path.into()).or_default() |= is_reached;
    }

    pub fn violate(&self, rule: String) {
        let seconds = self.executor.elapsed_ms() as f64 / 1_000.0;
        self.violation.borrow_mut().get_or_insert(format!("at {seconds:.3}: {rule}"));
    }

    /// Runs until nothing is left to do or a rule is broken, and then takes the world apart.
    pub fn run(&self) {
        let mut steps = 0;
        while self.violation.borrow().is_none() {
            match self.executor.step(&self.random) {
                Progress::Ran => steps += 1,
                Progress::Unwound(Some(number), cause) if cause.is::<instance::Crash>() => self.bury(number),
                Progress::Unwound(_, cause) => {
                    let words = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref().copied());
                    self.violate(format!("a task panicked: {}", words.unwrap_or_default()));
                }
                Progress::Idle => break,
            }
            if (steps > MAX_STEPS || self.executor.elapsed_ms() > MAX_ELAPSED_MS) && !self.is_measured() {
                self.violate("the run does not come to an end".into());
            }
        }
        if let Some(owner) = self.executor.owners().into_iter().max() {
            let name = owner.map_or("a client".into(), |number| self.history.borrow().instances[number].clone());
            self.violate(format!("a task of {name} waits for something that will never come"));
        }
        // Tasks and nodes refer to the world, which would otherwise never be dropped.
        self.executor.kill(|_| true);
        drop((self.running.take(), self.observers.take(), self.questions.0.take()));
    }

    /// Any instance of the component. Like Spin, it mostly passes over one that is stuck, and starts another if the one
    /// that it picks is full.
    fn instance_of(self: &Rc<Self>, component: &'static str) -> Running {
        let at = |place| {
            let mut running = self.running.borrow_mut();
            running.entry((component, place)).or_insert_with(|| Instance::start(self, component)).clone()
        };
        let pick = || {
            let mut candidates = (self.random.below(self.setup.instances_a_component)..).map(at);
            candidates.find(|it| it.instance.requests.get() < REQUESTS_AN_INSTANCE).expect("a new instance has room")
        };
        (0..3).map(|_| pick()).find(|it| !self.executor.is_paused(it.instance.number)).unwrap_or_else(pick)
    }

    /// Drops an instance's tasks and its node, and with them its connection.
    fn bury(&self, number: usize) {
        self.executor.kill(|owner| owner == Some(number));
        self.running.borrow_mut().retain(|_, running| running.instance.number != number);
    }
}
