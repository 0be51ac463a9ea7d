//! How long to wait and how much to accept.

use std::time::Duration;

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// For a program to print its version. Six large ones may be paging in from a cold disk.
    pub probe: Duration,
    pub connect: Duration,
    /// For the next bytes of a response.
    pub stall: Duration,
    /// Retries of a transient failure, and the pause before each.
    pub retries: u32,
    pub retry_pause: Duration,
    pub checksum_list_bytes: u64,
    pub download_bytes: u64,
    /// Read out of one archive, counting what is skipped.
    pub unpacked_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            probe: Duration::from_secs(15),
            connect: Duration::from_secs(10),
            stall: Duration::from_secs(30),
            retries: 2,
            retry_pause: Duration::from_millis(400),
            checksum_list_bytes: MIB,
            download_bytes: 512 * MIB,
            unpacked_bytes: 2048 * MIB,
        }
    }
}
