//! How much of an archive to accept.

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// Of the archive once decompressed, and likewise of each layer that is decompressed to be verified.
    pub bytes: u64,
    pub entries: usize,
    /// Of what precedes an entry's contents: its header, long name and extended attributes.
    pub header_bytes: u64,
    /// Of one index, manifest or configuration.
    pub document_bytes: u64,
    /// Of tags, and of manifests looked at: a small index can refer to the same ones endlessly.
    pub images: usize,
    /// Of indexes within indexes, and of links to links.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: 64 << 30,
            entries: 20_000,
            header_bytes: 16 << 10,
            document_bytes: 4 << 20,
            images: 1000,
            depth: 8,
        }
    }
}
