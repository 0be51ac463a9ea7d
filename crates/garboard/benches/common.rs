//! What the benchmarks share.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use garboard_host::namespace::Network;
use garboard_host::netlink::Netlink;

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

/// Moves this thread to a network of its own, so that a cluster's links and firewall rules stay off the machine's.
pub async fn own_host() -> Result<Network> {
    let network = Network::move_to_new()?;
    Netlink::open()?.raise("lo").await?;
    Ok(network)
}

/// NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
