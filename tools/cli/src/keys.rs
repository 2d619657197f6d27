//! The bearer keys of an app that was started without any.

use std::{
    env,
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

/// From the environment. An empty value means unset.
pub fn setting(name: &str) -> Option<String> {
    env::var(format!("SPIN_VARIABLE_{}", name.to_uppercase())).ok().filter(|value| !value.trim().is_empty())
}

/// The key from the environment, or else from a file in the state folder that is made once.
pub fn find_or_make(name: &str, state_dir: &Path) -> anyhow::Result<String> {
    if let Some(key) = setting(name) {
        return Ok(key);
    }
    let path = state_dir.join(name);
    if fs::metadata(&path).map_or(true, |file| file.len() == 0) {
        write_new(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("{name} is in {}", path.display());
    Ok(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?.trim().into())
}

fn write_new(path: &Path) -> anyhow::Result<()> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(format!("{}\n", BASE64_URL_SAFE_NO_PAD.encode(random)).as_bytes())?;
    Ok(file.sync_all()?)
}
