//! What makes a guest run. A request goes from `server`, or from another guest, through `dispatch` to a `pool` of
//! instances; `cron` makes an instance for each tick.

pub mod cron;
pub mod dispatch;
pub mod pool;
pub mod server;
