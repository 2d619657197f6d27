//! A small host that runs Onceward's `spin.toml` and `.wasm` files where Spin is not installed.
//!
//! It is for trying the product, development and CI. It holds no product logic and is never kinder than Spin: it keeps
//! Spin's instance reuse, grants, limits and quirks, and refuses at start whatever it does not implement. Like Spin it
//! has no graceful shutdown.

mod app;
mod args;
mod compile;
mod host;
mod trigger;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;

use crate::app::App;
use crate::args::Args;
use crate::host::Services;
use crate::trigger::cron::Job;
use crate::trigger::dispatch::Dispatcher;
use crate::trigger::pool::Pool;
use crate::trigger::server::Server;

fn main() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    if let Err(error) = runtime.block_on(run(Args::parse())) {
        eprintln!("error: {error:#}");
        // Dropping the runtime would wait for every running guest and statement.
        std::process::exit(1);
    }
    Ok(())
}

async fn run(args: Args) -> Result<()> {
    let app = App::load(&args.from, args.runtime_config_file.as_deref(), &args.state_dir())?;
    let engine = compile::engine()?;
    let services = Arc::new(Services::new(app.storage));

    let http_linker = host::http_linker(&engine)?;
    let mut pools = BTreeMap::new();
    for component in app.http_components {
        let id = component.id.clone();
        let pool = Pool::new(&http_linker, component, services.clone(), args.reuse);
        pools.insert(id.clone(), pool.with_context(|| format!("cannot load component `{id}`"))?);
    }
    let dispatcher = services.dispatcher.get_or_init(|| Arc::new(Dispatcher::new(pools))).clone();

    let cron_linker = host::cron_linker(&engine)?;
    let mut jobs = Vec::new();
    for (schedule, component) in app.schedules {
        let id = component.id.clone();
        let job = Job::new(&cron_linker, component, services.clone(), schedule);
        jobs.push(job.with_context(|| format!("cannot load cron component `{id}`"))?);
    }

    // Bound last, so that an open port means a ready app.
    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    println!("Serving http://{}", listener.local_addr()?);
    for job in jobs {
        tokio::spawn(job.run());
    }
    Server::new(app.routes, dispatcher).serve(listener).await
}
