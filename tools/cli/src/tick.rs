//! Calls the drain route on a timer, as the `ticker` component does under Spin's cron plugin.

use std::{os::unix::process::parent_id, thread, time::Duration};

const INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Tick {
    #[arg(long, env = "SPIN_VARIABLE_SELF_URL")]
    self_url: String,
    #[arg(long, env = "SPIN_VARIABLE_ADMIN_KEY", hide_env_values = true)]
    admin_key: String,
    #[arg(long)]
    parent: u32,
}

impl Tick {
    pub fn run(self) -> anyhow::Result<()> {
        let key = self.admin_key.split(',').map(str::trim).find(|key| !key.is_empty()).unwrap_or_default();
        let agent = ureq::Agent::config_builder().timeout_global(Some(INTERVAL)).proxy(None).build().new_agent();
        thread::sleep(INTERVAL);
        while parent_id() == self.parent {
            let request = agent
                .post(format!("{}/v1/drain", self.self_url.trim_end_matches('/')))
                .header("prefer", "respond-async");
            if let Err(cause) = request.header("authorization", format!("Bearer {key}")).send_empty() {
                eprintln!("A tick failed: {cause}");
            }
            thread::sleep(INTERVAL);
        }
        Ok(())
    }
}
