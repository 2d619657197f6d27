//! A disk that fills under load, and then has room again. It is a tmpfs in a mount namespace of the job's own.

use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use super::Outcome;
use crate::{
    Options,
    load::{Load, pause_ms},
    proof,
    stage::{Stage, tick},
};

const ROOMY_KIB: u64 = 512 << 10;
/// It is killed during this one, and must serve reads again before it has room. From the others it recovers unaided.
const RESTARTING_FILL: u8 = 2;
const READS: [&str; 3] = ["/v1/accounts/a", "/v1/events?limit=5", "/v1/balances?limit=5"];

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    if options.may_mount {
        return fill_and_free(options);
    }
    let in_namespace = || {
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--mount"]);
        unshare
    };
    let trial = in_namespace().args(["mount", "-t", "tmpfs", "tmpfs"]).arg(env::temp_dir()).output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        return Ok(Outcome::Skipped("Linux with `unshare` and user namespaces"));
    }
    let mut copy = in_namespace();
    copy.arg(env::current_exe()?).args(["full-disk", "--may-mount", "--seed", &options.seed.to_string()]);
    Ok(Outcome::ToldByChild(copy.args(options.quick.then_some("--quick")).status()?))
}

fn fill_and_free(options: &Options) -> anyhow::Result<Outcome> {
    let (fills, mut random) = (options.size(1, 5), fastrand::Rng::with_seed(options.seed));
    let mut stage = Stage::stopped()?;
    let disk = Disk::mount(stage.server.state_dir())?;
    stage.open()?;
    stage.add_webhook()?;
    let app = stage.server.app();
    let (record, ()) = Load::mixed(options.seed).run(&app, &stage.neighbours, |progress| {
        let (failures, mut reads) = (|| progress.storage_failures.load(Relaxed), 0);
        tick(&stage.server)?;
        for fill in 0..fills {
            // The app's own writes take the last of the room, so that it runs out inside a commit.
            let failures_before = failures();
            disk.resize(disk.used_kib()? + random.u64(500..3_000))?;
            progress.wait_for("the disk to fill", || failures() > failures_before)?;
            if fill == RESTARTING_FILL {
                stage.server.restart().context("it does not start on a full disk")?;
            }
            // Long enough for idle instances to end, and for a tick.
            let until = Instant::now() + Duration::from_secs(options.size(2, 6));
            while Instant::now() < until {
                app.get(READS[reads % READS.len()])?.with_status(200)?;
                reads += 1;
                pause_ms(20);
            }
            disk.resize(ROOMY_KIB)?;
            progress.wait_for_answers(100)?;
        }
        println!(
            "  filled {fills} times; {} writes got 503 storage_unavailable and {reads} reads got 200 meanwhile",
            failures()
        );
        Ok(())
    })?;
    proof::everything_happened_once(&stage, &record).map(|()| Outcome::Passed)
}

struct Disk(PathBuf);

impl Disk {
    fn mount(folder: PathBuf) -> anyhow::Result<Self> {
        fs::create_dir(&folder)?;
        let disk = Self(folder);
        disk.run("mount", &["-t", "tmpfs", "-o", &format!("size={ROOMY_KIB}k"), "tmpfs"])?;
        Ok(disk)
    }

    fn resize(&self, kib: u64) -> anyhow::Result<()> {
        // The app may have outgrown that size since it was chosen, and a tmpfs cannot shrink below its contents.
        let remount = |kib| self.run("mount", &["--options-mode=ignore", "-o", &format!("remount,size={kib}k")]);
        remount(kib).or_else(|_| remount(self.used_kib()? + (8 << 10))).map(drop)
    }

    fn used_kib(&self) -> anyhow::Result<u64> {
        Ok(self.run("df", &["-k", "--output=used"])?.lines().last().unwrap_or_default().trim().parse()?)
    }

    fn run(&self, program: &str, arguments: &[&str]) -> anyhow::Result<String> {
        let output = Command::new(program).args(arguments).arg(&self.0).output()?;
        ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Drop for Disk {
    /// A mount point could not be deleted with the rest of the app's folder.
    fn drop(&mut self) {
        let _ = self.run("umount", &["--lazy"]);
    }
}
