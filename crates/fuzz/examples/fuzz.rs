//! Hands libFuzzer the target that `GARBOARD_FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use garboard_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("GARBOARD_FUZZ_TARGET").unwrap_or_default();
    let Some((_, target)) = TARGETS.into_iter().find(|(name, _)| *name == wanted) else {
        eprintln!("set GARBOARD_FUZZ_TARGET to one of {}", TARGETS.map(|(name, _)| name).join(", "));
        std::process::exit(2);
    };
    target
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
