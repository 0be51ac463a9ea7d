//! What the benchmarks share.

use std::process::Command;

use anyhow::{Result, ensure};

/// Runs the binary, and gives its output.
pub fn garboard(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new(env!("CARGO_BIN_EXE_garboard")).args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub fn install_tls() {
    #[expect(deprecated, reason = "the same provider as the binary's")]
    drop(rustls::crypto::ring::default_provider().install_default());
}

/// NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
