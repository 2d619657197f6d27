//! Turns `.wasm` files into machine code, once.
//!
//! The code for `x.wasm` is kept in `x.compiled/` beside it, under a hash of the component and the engine's settings,
//! and a warm start only maps that file. Any number of runners may start at once and be killed at any moment: one
//! compiles while the others wait, and an entry appears whole or not at all. Without a writable directory every start
//! compiles.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

pub fn engine() -> Result<Engine> {
    let mut config = Config::new();
    config.wasm_component_model_async(true);
    if std::env::var_os("ONCEWARD_PERF_MAP").is_some() {
        // Lets `perf` name the functions of a component.
        config.profiler(wasmtime::ProfilingStrategy::PerfMap);
    }
    Ok(Engine::new(&config)?)
}

pub fn load(engine: &Engine, source: &Path) -> Result<Component> {
    let wasm = fs::read(source).with_context(|| format!("cannot read {}; is it built?", source.display()))?;
    let dir = source.with_extension("compiled");
    let entry = dir.join(entry_name(engine, &wasm));
    if let Some(component) = map(engine, &entry) {
        return Ok(component);
    }

    let lock = lock(&dir);
    // Whoever held the lock may have compiled it meanwhile.
    if let Some(component) = map(engine, &entry) {
        return Ok(component);
    }
    eprintln!("Compiling {}", source.display());
    let component = Component::from_binary(engine, &wasm)?;
    let code = component.serialize()?;
    if let Err(error) = lock.and_then(|_held| replace(&dir, &entry, &code)) {
        eprintln!("cannot keep compiled code in {}: {error}", dir.display());
    }
    Ok(component)
}

fn entry_name(engine: &Engine, wasm: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    wasm.hash(&mut hasher);
    format!("{:016x}.cwasm", hasher.finish())
}

#[allow(unsafe_code)]
fn map(engine: &Engine, entry: &Path) -> Option<Component> {
    // SAFETY: the file must be wasmtime's own output and stay unchanged while it is mapped. Only `replace` writes
    // entries, and never in place. They are build output, trusted as far as the runner's own binary is.
    unsafe { Component::deserialize_file(engine, entry) }.ok()
}

/// The system releases the lock when its holder dies, so a killed runner blocks nobody.
fn lock(dir: &Path) -> io::Result<File> {
    fs::create_dir_all(dir)?;
    let file = File::create(dir.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Leaves `entry` as the only one, so that rebuilds do not pile up. A runner that has an older one mapped keeps it.
fn replace(dir: &Path, entry: &Path, code: &[u8]) -> io::Result<()> {
    for old in fs::read_dir(dir)? {
        let old = old?.path();
        if old.extension().is_some_and(|extension| extension == "cwasm") {
            fs::remove_file(old)?;
        }
    }
    let partial = dir.join("partial");
    let mut file = File::create(&partial)?;
    file.write_all(code)?;
    file.sync_all()?;
    fs::rename(partial, entry)
}
