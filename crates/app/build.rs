//! Lists the console's files, so that adding one needs no change to the Rust.

use std::{env, fs, path::Path};

fn main() -> std::io::Result<()> {
    let folder = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it")).join("../../console/src");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut paths = fs::read_dir(folder)?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let files = paths.iter().filter_map(|path| {
        let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
        Some(format!("({name:?}, include_str!({path:?})),"))
    });
    let list = format!("&[{}]", files.collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("console_files.rs"), list)
}
