//! Calls a component on a schedule, in UTC, with a new instance each time.
//!
//! Like Spin's plugin it does not wait for the last tick to end, and does not make up for ticks that it missed. A tick
//! that fails is logged and forgotten.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use chrono::Utc;
use cron::Schedule;
use wasmtime::component::Linker;

use self::bindings::{Error, Metadata, SpinCronPre};
use crate::app::Component;
use crate::compile;
use crate::host::{Guest, Services};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "spin:cron/spin-cron@3.0.0",
        exports: { default: async | store },
    });
}

pub struct Job {
    linked: SpinCronPre<Guest>,
    component: Arc<Component>,
    services: Arc<Services>,
    schedule: Schedule,
}

impl Job {
    pub fn new(
        linker: &Linker<Guest>,
        component: Arc<Component>,
        services: Arc<Services>,
        schedule: Schedule,
    ) -> Result<Self> {
        let code = compile::load(linker.engine(), &component.source)?;
        let linked = SpinCronPre::new(linker.instantiate_pre(&code)?)?;
        Ok(Self { linked, component, services, schedule })
    }

    pub async fn run(self) {
        let job = Arc::new(self);
        let mut last = Utc::now();
        while let Some(due) = job.schedule.after(&last).next() {
            tokio::time::sleep((due - Utc::now()).to_std().unwrap_or_default()).await;
            // The timer can wake just before the wall clock gets there, which must not fire this tick twice.
            last = due.max(Utc::now());
            let (job, timestamp) = (job.clone(), last.timestamp().unsigned_abs());
            tokio::spawn(async move {
                if let Err(error) = job.tick(Metadata { timestamp }).await {
                    eprintln!("{}: tick failed: {error:#}", job.component.id);
                }
            });
        }
    }

    async fn tick(&self, metadata: Metadata) -> Result<()> {
        let mut store = Guest::store(self.linked.engine(), &self.component, &self.services);
        let instance = self.linked.instantiate_async(&mut store).await?;
        let call = store.run_concurrent(async |accessor| instance.call_handle_cron_event(accessor, metadata).await);
        call.await??.map_err(|Error::Other(reason)| anyhow!(reason))
    }
}
