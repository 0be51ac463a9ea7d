//! Takes programs out of a verified download.
//!
//! Paths in an archive are only compared with the names wanted. Destinations come from [`Staging`].

use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Error;
use super::cache::Staging;
use super::catalog::{Format, Package};
use super::download::rejected;
use super::tool::Tool;

const BUFFER: usize = 1 << 18;

/// Stages every member of the package, reading at most `limit` unpacked bytes.
pub(super) fn unpack(package: &Package, staging: &Staging, limit: u64) -> Result<(), Error> {
    let unpacker = Unpacker { package, staging, limit };
    let download = BufReader::new(File::open(staging.download()).map_err(|cause| unpacker.unreadable(cause))?);
    match package.format {
        Format::Bare => unpacker.bare(download),
        Format::TarGz => unpacker.tar(flate2::bufread::MultiGzDecoder::new(download)),
        Format::TarBz2 => unpacker.tar(bzip2::bufread::MultiBzDecoder::new(download)),
        Format::Conda => unpacker.conda(download),
    }
}

struct Unpacker<'a> {
    package: &'a Package,
    staging: &'a Staging,
    limit: u64,
}

impl Unpacker<'_> {
    fn bare(&self, mut download: impl Read) -> Result<(), Error> {
        self.package.members.iter().try_for_each(|(program, _)| self.stage(*program, program.name(), &mut download))
    }

    fn conda(&self, download: BufReader<File>) -> Result<(), Error> {
        let mut zip = zip::ZipArchive::new(download).map_err(|cause| self.unreadable(cause))?;
        let name = format!("pkg-{}.tar.zst", self.package.file.trim_end_matches(".conda"));
        let payload = zip.by_name(&name).map_err(|cause| self.unreadable(format!("{name}: {cause}")))?;
        self.tar(zstd::Decoder::new(payload).map_err(|cause| self.unreadable(cause))?)
    }

    fn tar(&self, stream: impl Read) -> Result<(), Error> {
        let mut wanted = self.package.members.clone();
        let mut archive = tar::Archive::new(stream.take(self.limit));
        let mut entries = archive.entries().map_err(|cause| self.unreadable(cause))?;
        let companions = |(program, member): &(Tool, String)| {
            Vec::from_iter(
                program.companions().iter().map(|name| (*program, *name, Path::new(member).with_file_name(name))),
            )
        };
        let mut companions = Vec::from_iter(wanted.iter().flat_map(companions));
        while !wanted.is_empty() || !companions.is_empty() {
            let Some(entry) = entries.next() else { break };
            let mut entry = entry.map_err(|cause| self.unreadable(cause))?;
            // Reaching the limit looks like the end of a file, so an entry must fit before it is read.
            if entry.raw_file_position().saturating_add(entry.size()) > self.limit {
                return Err(self.unreadable(format!("it holds more than the limit of {} bytes", self.limit)));
            }
            let path = entry.path().map_err(|cause| self.unreadable(cause))?.into_owned();
            let path = path.strip_prefix(".").unwrap_or(&path);
            let position = wanted.iter().position(|(_, member)| path == Path::new(member));
            let is_file = entry.header().entry_type().is_file();
            if let Some(position) = position.filter(|_| is_file) {
                let (program, _) = wanted.swap_remove(position);
                self.stage(program, program.name(), &mut entry)?;
            } else if let Some(position) = companions.iter().position(|(.., member)| is_file && path == member) {
                let (program, name, _) = companions.swap_remove(position);
                self.stage(program, name, &mut entry)?;
            }
        }
        wanted.first().map_or(Ok(()), |(_, member)| Err(self.unreadable(format!("it has no file {member}"))))
    }

    /// Copies by hand to tell a bad archive from a full disk.
    fn stage(&self, program: Tool, name: &str, contents: &mut impl Read) -> Result<(), Error> {
        let path = self.staging.folder(program).join(name);
        fs::create_dir_all(self.staging.folder(program)).map_err(Error::writing(&path))?;
        let mut file = File::create_new(&path).map_err(Error::writing(&path))?;
        let mut buffer = vec![0; BUFFER];
        loop {
            match contents.read(&mut buffer).map_err(|cause| self.unreadable(cause))? {
                0 => return file.set_permissions(Permissions::from_mode(0o755)).map_err(Error::writing(&path)),
                length => file.write_all(&buffer[..length]).map_err(Error::writing(&path))?,
            }
        }
    }

    fn unreadable(&self, cause: impl Display) -> Error {
        rejected(self.package, format!("it cannot be unpacked: {cause}"))
    }
}
