//! Reads the files of an archive as they stream by. Nothing is unpacked to disk, and no link is followed.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::ControlFlow;

use garboard_api::yaml::MAX_SCANNED_BYTES;

use super::walk::MAX_ENTRIES;

/// What any archive may unpack to, and how many times its own size a larger one may.
const ANY_BYTES: (u64, u64) = (2 << 30, 100);
/// The same for the manifests in it, which take far longer to read than logs take to skip.
const MANIFEST_BYTES: (u64, u64) = (64 << 20, 300);
/// For all the headers before one file, which tar reads into memory.
const HEADER_BYTES: u64 = 1 << 20;
const BLOCK: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Tar,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Zip,
}

impl Packing {
    /// By a file's first 512 bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ if start.get(257..262) == Some(b"ustar") && start.contains(&0) => Some(Self::Tar),
            _ => None,
        }
    }
}

/// Who is told of an archive's files. A compressed file that is no archive has one, whose name is empty.
pub trait Visitor {
    fn wants(&mut self, name: &str) -> bool;
    /// Nothing if the file is too large.
    fn take(&mut self, name: &str, bytes: Option<Vec<u8>>) -> ControlFlow<()>;
}

/// The error is a cause and a next step.
pub fn visit(packing: Packing, mut file: impl Read + Seek, visitor: &mut dyn Visitor) -> Result<(), String> {
    let damaged = |cause: io::Error| match cause.kind() {
        io::ErrorKind::FileTooLarge => format!("{cause}; if it is genuine, unpack it and name the folder"),
        // The libraries quote what they cannot parse.
        io::ErrorKind::UnexpectedEof => "the archive ends too soon; fetch it again".into(),
        _ => "the archive is damaged, encrypted or of an unknown kind; fetch it again, or unpack it first".into(),
    };
    let size = file.seek(io::SeekFrom::End(0)).and_then(|size| file.rewind().map(|()| size)).map_err(damaged)?;
    let (consumed, no_limit) = (Cell::new(0), Cell::new(u64::MAX));
    let mut budget = Budget { size, consumed: &consumed, entries: 0, unpacked: 0, manifests: 0 };
    if packing == Packing::Zip {
        return zip(file, &mut budget, visitor).map_err(damaged);
    }
    let packed = BufReader::with_capacity(64 << 10, Metered { inner: file, read: &consumed, limit: &no_limit });
    let unpacked: Box<dyn Read> = match packing {
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Packing::Zstd => Box::new(zstd::Decoder::with_buffer(packed).map_err(damaged)?),
        Packing::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        Packing::Xz => return Err("archives in xz are not read; unpack it, or pipe it through `xz -dc`".into()),
        Packing::Tar | Packing::Zip => Box::new(packed),
    };
    stream(BufReader::with_capacity(64 << 10, unpacked), &mut budget, visitor).map_err(damaged)
}

fn stream(mut unpacked: impl BufRead, budget: &mut Budget, visitor: &mut dyn Visitor) -> io::Result<()> {
    let mut start = Vec::new();
    unpacked.by_ref().take(BLOCK as u64).read_to_end(&mut start)?;
    let whole = start.as_slice().chain(unpacked);
    if Packing::of(&start) != Some(Packing::Tar) {
        return if visitor.wants("") { budget.hand_over("", whole, 0, visitor).map(drop) } else { Ok(()) };
    }
    let (read, limit) = (Cell::new(0), Cell::new(HEADER_BYTES));
    let mut archive = tar::Archive::new(Metered { inner: whole, read: &read, limit: &limit });
    for entry in archive.entries()? {
        let entry = entry?;
        let (name, size) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.size());
        // Headers count too, or a million long names would unpack for free.
        budget.admit(size.saturating_add(read.get()).saturating_sub(budget.unpacked))?;
        limit.set(read.get().saturating_add(size).saturating_add(HEADER_BYTES));
        let is_wanted = entry.header().entry_type().is_file() && visitor.wants(&name);
        if is_wanted && budget.hand_over(&name, entry, size, visitor)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn zip(file: impl Read + Seek, budget: &mut Budget, visitor: &mut dyn Visitor) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        // Some tools on Windows write backslashes.
        let name = archive.name_for_index(index).unwrap_or_default().replace('\\', "/");
        if !visitor.wants(&name) {
            continue;
        }
        let entry = archive.by_index(index)?;
        budget.consumed.set(budget.size.min(budget.consumed.get().saturating_add(entry.compressed_size())));
        let size = entry.size();
        budget.admit(size)?;
        if entry.is_file() && budget.hand_over(&name, entry, size, visitor)?.is_break() {
            break;
        }
    }
    Ok(())
}

struct Budget<'a> {
    size: u64,
    /// How much of the archive has been read.
    consumed: &'a Cell<u64>,
    entries: usize,
    unpacked: u64,
    manifests: u64,
}

impl Budget<'_> {
    /// Judges by the size that an entry declares, before any of it is unpacked.
    fn admit(&mut self, size: u64) -> io::Result<()> {
        (self.entries, self.unpacked) = (self.entries + 1, self.unpacked.saturating_add(size));
        let (floor, ratio) = ANY_BYTES;
        if self.entries > MAX_ENTRIES {
            return Err(too_large(format!("it has more than {MAX_ENTRIES} entries")));
        }
        if self.unpacked > floor.max(self.size.saturating_mul(ratio)) {
            return Err(too_large(format!("it unpacks to more than {} GiB and {ratio} times its size", floor >> 30)));
        }
        Ok(())
    }

    fn hand_over(
        &mut self,
        name: &str,
        content: impl Read,
        size: u64,
        visitor: &mut dyn Visitor,
    ) -> io::Result<ControlFlow<()>> {
        let Some(size) = usize::try_from(size).ok().filter(|size| *size <= MAX_SCANNED_BYTES) else {
            return Ok(visitor.take(name, None));
        };
        let (floor, ratio) = MANIFEST_BYTES;
        let (mut bytes, mut content) = (Vec::with_capacity(size), content.take(MAX_SCANNED_BYTES as u64 + 1));
        while let more @ 1.. = content.by_ref().take(4 << 20).read_to_end(&mut bytes)? {
            self.manifests += more as u64;
            if self.manifests > floor + self.consumed.get() * ratio {
                return Err(too_large(format!(
                    "its manifests unpack to more than {} MiB and {ratio} times their size",
                    floor >> 20
                )));
            }
        }
        Ok(visitor.take(name, Some(bytes).filter(|bytes| bytes.len() <= MAX_SCANNED_BYTES)))
    }
}

fn too_large(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, cause)
}

/// Counts what is read, and fails past a limit.
struct Metered<'a, R> {
    inner: R,
    read: &'a Cell<u64>,
    limit: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.read.get() > self.limit.get() {
            return Err(too_large(format!("the headers of one entry take more than {} MiB", HEADER_BYTES >> 20)));
        }
        let room = buffer.len().min(1 << 20);
        self.inner.read(&mut buffer[..room]).inspect(|count| self.read.set(self.read.get() + *count as u64))
    }
}
