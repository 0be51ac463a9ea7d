//! Finds what a dynamically linked program needs in order to start.
//!
//! The program's own loader is asked, as `ldd` does: only it knows every search rule.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use elf::endian::AnyEndian;
use elf::{ElfStream, abi};

use super::Error;

/// glibc before 2.34 opens these as it runs, to look up users and hosts.
const NAME_SERVICES: [&str; 3] = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];
const PATH_MAX: u64 = 4096;

/// The loader and every library, each with its path in an image. Nothing for a static program or a script.
pub(super) fn needed_by(program: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::program(path, cause));
    let Some(loader) = loader_of(program)? else { return Ok(Vec::new()) };
    let real_loader = loader.canonicalize();
    let real_loader = real_loader.map_err(|cause| Error::program(program, format!("{}: {cause}", loader.display())))?;
    // A loader searches its own folder unaided, so the image needs no ld.so.cache or LD_LIBRARY_PATH.
    let folder = real_loader.parent().unwrap_or(Path::new("/"));

    let listing = list(&loader, &real(program)?).map_err(|problem| Error::program(program, problem))?;
    let mut files = vec![(real_loader.clone(), loader)];
    for (name, file) in listing.lines().filter_map(parse_line) {
        files.push((real(Path::new(file))?, folder.join(name)));
    }
    if files.iter().any(|(_, path)| path.ends_with("libc.so.6")) {
        let services = NAME_SERVICES.iter().map(|name| folder.join(name));
        let absent = services.filter(|service| files.iter().all(|(_, path)| path != service));
        files.extend(Vec::from_iter(absent.filter_map(|service| Some((service.canonicalize().ok()?, service)))));
    }
    Ok(files)
}

fn loader_of(program: &Path) -> Result<Option<PathBuf>, Error> {
    let file = File::open(program).map_err(|cause| Error::program(program, cause))?;
    let mut magic = [0; 4];
    if file.read_exact_at(&mut magic, 0).is_err() || magic != abi::ELFMAGIC {
        return Ok(None);
    }
    let elf = ElfStream::<AnyEndian, _>::open_stream(&file).map_err(|cause| Error::program(program, cause))?;
    let Some(segment) = elf.segments().iter().find(|segment| segment.p_type == abi::PT_INTERP) else { return Ok(None) };
    let mut text = vec![0; segment.p_filesz.min(PATH_MAX) as usize];
    file.read_exact_at(&mut text, segment.p_offset).map_err(|cause| Error::program(program, cause))?;
    Ok(text.split(|&byte| byte == 0).next().map(|path| OsStr::from_bytes(path).into()))
}

fn list(loader: &Path, program: &Path) -> Result<String, String> {
    let mut command = Command::new(loader);
    command.arg("--list").arg(program).env_remove("LD_PRELOAD").stdin(Stdio::null());
    let output = command.output().map_err(|cause| format!("cannot run {}: {cause}", loader.display()))?;
    let listing = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        return Err(format!("its libraries cannot be listed ({})", String::from_utf8_lossy(&output.stderr).trim()));
    }
    match listing.lines().find(|line| line.ends_with("not found")) {
        Some(line) => Err(line.trim().to_owned()),
        None => Ok(listing),
    }
}

/// The name by which a library is asked for, which may be an absolute path, and its file.
fn parse_line(line: &str) -> Option<(&str, &str)> {
    let (library, _address) = line.trim().rsplit_once(" (")?;
    let (name, file) = library.split_once(" => ").unwrap_or((library, library));
    file.contains('/').then_some((name, file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_loaders_list() {
        for (line, expected) in [
            ("\tlinux-vdso.so.1 (0x00007fc675d2e000)", None),
            ("\tstatically linked", None),
            ("\tlibz.so.1 => /opt/my (old) env/libz.so.1 (0x7f00)", Some(("libz.so.1", "/opt/my (old) env/libz.so.1"))),
            ("\t/lib/ld-musl-x86_64.so.1 (0x7f00)", Some(("/lib/ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1"))),
        ] {
            assert_eq!(parse_line(line), expected);
        }
    }
}
