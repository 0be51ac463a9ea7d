//! Goes through a folder, and says what each thing in it is.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use garboard_release::{File, Payload};
use walkdir::WalkDir;

pub const MAX_ENTRIES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;
/// Linux's `ELOOP`, whose `ErrorKind` is not stable.
const TOO_MANY_LINKS: i32 = 40;
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub enum Found {
    File(PathBuf),
    Chart(PathBuf),
    /// Its own file.
    Kustomization(PathBuf),
    Release(PathBuf),
    /// A cause and a next step.
    Problem(PathBuf, String),
}

pub fn is_kustomization(file: &Path) -> bool {
    file.file_name().is_some_and(|name| KUSTOMIZATIONS.iter().any(|known| name == *known))
}

/// Whether a file that nobody named is read. Its name may be a path within an archive.
pub fn is_manifest(name: &str) -> bool {
    let is_litter = |part: &str| part.starts_with('.') && part != "." && part != ".." || part == "__MACOSX";
    !name.split('/').any(is_litter) && File::is_manifest(&name.rsplit('/').next().unwrap_or(name).to_lowercase())
}

pub fn is_excluded(path: &Path, exclusions: &[PathBuf]) -> bool {
    exclusions
        .iter()
        .any(|excluded| path.ancestors().any(|it| it.ends_with(excluded.strip_prefix(".").unwrap_or(excluded))))
}

/// What `root` holds, in the order of names. Links are followed, and each folder is entered once.
pub fn walk(root: &Path, exclusions: &[PathBuf]) -> Vec<Found> {
    let (mut found, mut entered) = (Vec::new(), BTreeSet::new());
    let mut entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for _ in 0..MAX_ENTRIES {
        let entry = match entries.next() {
            None => return found,
            Some(Ok(entry)) => entry,
            Some(Err(error)) => {
                found.extend(problem(&error).filter(|_| error.path().is_none_or(|it| !is_excluded(it, exclusions))));
                continue;
            }
        };
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        let is_passed_over = entry.depth() > 0 && (name.starts_with('.') || is_excluded(path, exclusions));
        if !entry.file_type().is_dir() {
            let is_read =
                entry.file_type().is_file() && !is_passed_over && is_manifest(&name) && !is_kustomization(path);
            found.extend(is_read.then(|| Found::File(path.into())));
            continue;
        }
        let is_new = entry.metadata().is_ok_and(|folder| entered.insert((folder.dev(), folder.ino())));
        let whole = if is_passed_over || !is_new {
            None
        } else if entry.depth() > MAX_DEPTH {
            Some(Found::Problem(
                path.into(),
                format!("folders nest more than {MAX_DEPTH} deep; name this one by itself"),
            ))
        } else if path.join("Chart.yaml").is_file() {
            Some(Found::Chart(path.into()))
        } else if path.join(Payload::FILES).is_dir() || path.join(Payload::MARKER).is_file() {
            Some(Found::Release(path.into()))
        } else {
            let file = KUSTOMIZATIONS.iter().map(|name| path.join(name)).find(|file| file.is_file());
            found.extend(file.filter(|file| !is_excluded(file, exclusions)).map(Found::Kustomization));
            continue;
        };
        found.extend(whole);
        entries.skip_current_dir();
    }
    found.push(Found::Problem(root.into(), format!("it has more than {MAX_ENTRIES} entries; name a part of it")));
    found
}

fn problem(error: &walkdir::Error) -> Option<Found> {
    let path = error.path()?;
    let name = path.file_name()?.to_string_lossy();
    let is_loop = error.io_error().is_none_or(|cause| cause.raw_os_error() == Some(TOO_MANY_LINKS));
    let problem = match error.io_error() {
        _ if name.starts_with('.') => return None,
        _ if is_loop => "this link leads back to itself, in a loop; remove it, or leave it out with --exclude".into(),
        Some(cause) if cause.kind() == std::io::ErrorKind::NotFound && !is_manifest(&name) => return None,
        cause => format!("it cannot be read: {}; mend that, or leave it out with --exclude", cause?),
    };
    Some(Found::Problem(path.into(), problem))
}
