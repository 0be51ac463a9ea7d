//! How much of an image to accept.

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// Of one index, manifest or configuration.
    pub document_bytes: u64,
    /// Of indexes within indexes, and of links to links.
    pub depth: usize,
    pub layers: usize,
    /// Of one layer, as it is stored.
    pub layer_bytes: u64,
    /// Of one layer, counting what is passed over.
    pub unpacked_bytes: u64,
    pub entries: usize,
    /// Of what precedes an entry's contents: its header, long name and extended attributes.
    pub header_bytes: u64,
    /// These three are of what is kept, and the same as for a release in a folder.
    pub files: usize,
    pub file_bytes: u64,
    pub kept_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            document_bytes: 4 * MIB,
            depth: 8,
            layers: 128,
            layer_bytes: 2048 * MIB,
            unpacked_bytes: 8192 * MIB,
            entries: 1_000_000,
            header_bytes: MIB,
            files: 20_000,
            file_bytes: 32 * MIB,
            kept_bytes: 512 * MIB,
        }
    }
}
