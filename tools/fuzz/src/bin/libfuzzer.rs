//! Runs the target that `FUZZ_TARGET` names, after writing its seeds to the folder `FUZZ_CORPUS`.

#![no_main]

use std::{env, fs, sync::LazyLock};

use fuzz::Target;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| Target::named(&env::var("FUZZ_TARGET").unwrap_or_default()));
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());

fn write_seeds() {
    let Ok(folder) = env::var("FUZZ_CORPUS") else { return };
    for (number, seed) in SEEDS.iter().enumerate() {
        fs::write(format!("{folder}/seed-{number}"), seed).expect("the corpus can be written");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    TARGET.run(input);
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(4) {
        return fuzzer_mutate(buffer, size, max_size);
    }
    let damaged = fuzz::damage(&buffer[..size], &SEEDS, seed.into());
    let size = damaged.len().min(max_size);
    buffer[..size].copy_from_slice(&damaged[..size]);
    size
});
