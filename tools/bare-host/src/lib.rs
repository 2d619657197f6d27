//! Parts from which the simulator, its tests and the fuzzer make a host in memory.

mod executor;
pub mod sqlite;
mod tokens;

pub use executor::Executor;
pub use tokens::Counters;
