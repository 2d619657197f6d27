//! Feeds damaged input to all that Onceward parses. One trap kills every request of its instance, so no input may
//! panic, overflow the stack, loop, or take memory out of proportion to its size.
//!
//! `cargo test` damages each target's seeds a fixed number of times. `tools/fuzz/run` gives the same targets, seeds and
//! damage to libFuzzer.

mod app;
mod apple;
mod damage;
mod files;
mod stories;

pub use app::routes_without_a_seed;
pub use damage::damage;

/// WebAssembly's.
pub const STACK_BYTES: usize = 1 << 20;
const FREE_BYTES: u64 = 8 << 20;
/// A parsed JSON object of one member takes about a hundred times its text.
const BYTES_AN_INPUT_BYTE: u64 = 300;

pub struct Target {
    pub name: &'static str,
    /// Sound inputs, since random bytes rarely get past the first check.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the input was accepted.
    body: fn(&[u8]) -> bool,
}

pub const TARGETS: &[Target] = &[
    Target { name: "jws", seeds: apple::jws_seeds, body: apple::jws },
    Target { name: "certificates", seeds: apple::certificate_seeds, body: apple::certificate },
    Target { name: "apple_replies", seeds: apple::reply_seeds, body: apple::reply },
    Target { name: "cursors", seeds: app::cursor_seeds, body: app::cursor },
    Target { name: "statements", seeds: || stories::bodies("POST", "/statements?"), body: files::statement },
    Target { name: "imports", seeds: || stories::bodies("POST", "/imports"), body: files::import },
    Target { name: "requests", seeds: stories::seeds, body: app::requests },
];

impl Target {
    pub fn named(name: &str) -> &'static Self {
        TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("no target is called {name:?}"))
    }

    /// Panics at a broken rule. Returns whether the input was accepted.
    pub fn run(&self, input: &[u8]) -> bool {
        let mut accepted = false;
        let peak = allocation_counter::measure(|| accepted = (self.body)(input)).bytes_max;
        let allowed = FREE_BYTES + BYTES_AN_INPUT_BYTE * input.len() as u64;
        assert!(peak <= allowed, "{} bytes of input took {peak} bytes of memory", input.len());
        accepted
    }
}
