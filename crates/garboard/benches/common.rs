//! What the benchmarks share.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

/// The binary that was built beside this one.
pub fn binary() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let examples = std::env::current_exe().unwrap_or_default().with_file_name("");
        examples.with_file_name("garboard").to_string_lossy().into_owned()
    });
    &PATH
}

/// Runs the binary, and gives its output.
pub fn garboard(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new(binary()).args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
