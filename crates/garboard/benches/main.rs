//! The benchmarks. They are one example, since Cargo would compile every dependency again for a `[[bench]]`.

mod apply;
mod bare;
mod certificates;
mod check;
mod common;
mod hosted;
mod ipsec;
mod load;
mod memory;
mod nodes;
mod policy;
mod pools;
mod releases;
mod routes;
mod scale;
mod startup;

use std::process::Command;

use anyhow::{Context, Result, ensure};

type Benchmark = fn() -> Result<()>;

const ALL: [(&str, Benchmark); 12] = [
    ("startup", startup::run),
    ("nodes", nodes::run),
    ("policy", policy::run),
    ("certificates", certificates::run),
    ("releases", releases::run),
    ("apply", apply::run),
    ("pools", pools::run),
    ("ipsec", ipsec::run),
    ("hosted", hosted::run),
    ("check", check::run),
    ("routes", routes::run),
    ("scale", scale::run),
];

fn main() -> Result<()> {
    #[expect(deprecated, reason = "the same provider as the binary's")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let names = ALL.map(|(name, _)| name);
    let Some(wanted) = std::env::args().nth(1) else {
        let failed = Vec::from_iter(names.into_iter().filter(|name| !passes_apart(name)));
        ensure!(failed.is_empty(), "these benchmarks failed: {}", failed.join(", "));
        return Ok(());
    };
    let found = ALL.iter().find(|(name, _)| *name == wanted);
    found.with_context(|| format!("there is no benchmark {wanted:?}; choose one of {}", names.join(", ")))?.1()
}

/// In a process of its own, since some move to another network namespace.
fn passes_apart(name: &str) -> bool {
    println!("\n{name}");
    std::env::current_exe().and_then(|own| Command::new(own).arg(name).status()).is_ok_and(|status| status.success())
}
