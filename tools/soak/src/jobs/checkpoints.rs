//! Checkpoints against commits. In the SQLite that Spin bundles, one that races a commit which resets the log can lose it.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use anyhow::{Context, ensure};
use harness::{Server, at_once};

use super::Outcome;
use crate::{
    Options,
    load::{Load, Progress, pause_ms},
    proof,
    stage::{DATABASE_FILES, MAIN_FILE, Stage, tick},
    trace::{self, Tracer, locks},
};

/// The app aims at 60 MB. A reader can put a reset off, and one commit can be large.
const LOG_CAP_MIB: u64 = 256;
const READERS: usize = 3;
/// Makes a checkpoint due after every other commit, where the app by itself has one in about a thousand.
const HURRY: &str = "CREATE TRIGGER hurry AFTER UPDATE OF commits ON head WHEN new.commits % 2 = 0 \
    BEGIN UPDATE head SET log_pages = 1000000000; END";

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    let mixed = Load::mixed(options.seed);
    let mut stage = Stage::stopped()?;
    let tracer = Tracer::attach(&mut stage.server, locks::CALLS, 0)?;
    stage.open()?;
    stress("hurried and traced", hurried(stage)?, mixed, options.size(10, 40))?;
    match tracer {
        Some(tracer) => check_locks(&tracer.text()?)?,
        None => println!("SKIPPED: the check of a checkpoint's locks, which needs {}.", trace::NEED),
    }
    if !options.quick {
        stress("hurried", hurried(Stage::start()?)?, mixed, 200)?;
        stress("at its own pace", Stage::start()?, Load { batch_size: 100, ..mixed }, 3)?;
        let large = Load { clients: 4, batch_size: 500, metadata_bytes: 8_000, ..mixed };
        stress("with large rows", Stage::start()?, large, 3)?;
    }
    Ok(Outcome::Passed)
}

fn hurried(stage: Stage) -> anyhow::Result<Stage> {
    // This makes the audit ledger's tables.
    stage.server.admin().get("/v1/admin/audit")?.with_status(200)?;
    DATABASE_FILES.iter().try_for_each(|file| anyhow::Ok(stage.server.open_sqlite(file)?.execute_batch(HURRY)?))?;
    Ok(stage)
}

fn stress(name: &str, stage: Stage, load: Load, resets: usize) -> anyhow::Result<()> {
    let server = &stage.server;
    tick(server)?;
    let meanwhile = |progress: &Progress| {
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            let readers = scope.spawn(|| at_once(READERS, |reader| keep_reading(server, reader, &is_done)));
            let peak_mib = watch_log(&server.state_dir().join(format!("{MAIN_FILE}-wal")), resets, progress);
            is_done.store(true, Relaxed);
            let reads = readers.join().expect("no reader panics").into_iter().sum::<anyhow::Result<usize>>();
            Ok((peak_mib?, reads?))
        })
    };
    let (record, (peak_mib, reads)) = load.run(&server.app(), &stage.neighbours, meanwhile).context(name.to_owned())?;
    println!("  {name}: {resets} resets of the log beside {reads} reads; it peaked at {peak_mib} MiB");
    proof::everything_happened_once(&stage, &record).context(name.to_owned())
}

/// The first takes backups, which read from another process and for longer. Returns how many reads it made.
fn keep_reading(server: &Server, reader: usize, is_done: &AtomicBool) -> anyhow::Result<usize> {
    let (app, mut reads) = (server.app(), 0);
    while !is_done.load(Relaxed) {
        if reader == 0 && reads == 20 {
            server.command(&["backup", &server.log_path().with_file_name("backup.tar").to_string_lossy()])?;
        }
        app.get(["/v1/balances?limit=20", "/v1/accounts/a/entries?limit=20"][reads % 2])?.with_status(200)?;
        reads += 1;
        pause_ms(5);
    }
    Ok(reads)
}

/// Waits for this many resets, each of which changes the salt in the log's header. Returns the log's peak size in MiB.
fn watch_log(path: &Path, resets: usize, progress: &Progress) -> anyhow::Result<u64> {
    let look = || {
        let (log, mut salt) = (File::open(path).ok()?, [0; 8]);
        log.read_exact_at(&mut salt, 16).ok()?;
        Some((salt, log.metadata().ok()?.len() >> 20))
    };
    let (mut last_salt, mut peak_mib) = (None, 0);
    for _ in 0..resets {
        progress.wait_for("the log to be reset", || {
            let Some((salt, mib)) = look() else { return false };
            peak_mib = peak_mib.max(mib);
            last_salt.replace(salt).is_some_and(|last| last != salt) || peak_mib > LOG_CAP_MIB
        })?;
        ensure!(peak_mib <= LOG_CAP_MIB, "the log has grown past {LOG_CAP_MIB} MiB");
    }
    Ok(peak_mib)
}

fn check_locks(text: &str) -> anyhow::Result<()> {
    let calls = trace::parse(text);
    let [main, audit] = DATABASE_FILES.map(|file| locks::check(&calls, file).context(file));
    let (main, audit) = (main?, audit?);
    ensure!(main > 0 && audit > 0, "the trace has {main} checkpoints, and {audit} of the audit ledger");
    println!(
        "  by the system calls, {main} checkpoints and {audit} of the audit ledger each ran under the write lock with no \
         commit beside it, and nothing else wrote to a database that others had open"
    );
    Ok(())
}
