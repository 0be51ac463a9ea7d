//! What can go wrong, in words that say what to do next.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::KubernetesVersion;
use super::tool::Tool;

/// Why the programs could not be had. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text names no supported Kubernetes version.
    #[error(
        "{given:?} is not a supported Kubernetes version; use {}, with or without a patch number",
        KubernetesVersion::supported_in_words()
    )]
    UnsupportedKubernetes {
        /// The text.
        given: String,
    },

    /// An environment variable has a value that cannot be used.
    #[error("{variable} {problem}; correct it or unset it")]
    Setting {
        /// Its name.
        variable: &'static str,
        /// What is wrong, as the rest of a sentence.
        problem: String,
    },

    /// `GARBOARD_PROGRAMS` holds a program only in a broken or unsupported form.
    #[error("{} {problem}; replace it, or take its folder out of GARBOARD_PROGRAMS", path.display())]
    Unusable {
        /// The program's file.
        path: PathBuf,
        /// What is wrong, as the rest of a sentence.
        problem: String,
    },

    /// Programs were neither found nor downloaded.
    #[error("{explanation}")]
    Missing {
        /// Which they are, why no source supplied them, and what to do.
        explanation: String,
    },

    /// Nodes need programs that only the distribution supplies.
    #[error("nodes need programs that this machine lacks: {}\n{}", missing.join(", "), advice.join("\n"))]
    SystemPrograms {
        /// Their names, with any minimum version.
        missing: Vec<String>,
        /// How to get them.
        advice: Vec<String>,
    },

    /// The distribution's packages were not installed.
    #[error(
        "{name} {problem}\n--with-deps needs root and the distribution's repositories. To try by hand:\n  {command}"
    )]
    PackageManager {
        /// The package manager.
        name: &'static str,
        /// How it failed, as the rest of a sentence.
        problem: String,
        /// The same installation, for a shell.
        command: String,
    },

    /// A download arrived, but is not what it should be.
    #[error("{url} was not installed: {problem}; check the mirror or proxy, or supply it through GARBOARD_PROGRAMS")]
    BadDownload {
        /// Where it came from, without credentials.
        url: String,
        /// What is wrong with it.
        problem: String,
    },

    /// The cache could not be written.
    #[error("cannot write {}: {cause}; {}", path.display(), remedy(cause))]
    Cache {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },

    /// Background work ended without a result.
    #[error("the search for programs was interrupted: {cause}; run the command again")]
    Interrupted {
        /// The runtime's error.
        cause: tokio::task::JoinError,
    },
}

impl Error {
    pub(super) fn missing(programs: &[Tool], kubernetes: KubernetesVersion, reasons: &[String]) -> Self {
        Self::Missing { explanation: explain_missing(programs, kubernetes, reasons) }
    }

    /// For `map_err` on a write to `path`.
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Cache { path: path.to_owned(), cause }
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free about 1 GB there and run the command again",
        _ => "make the cache a writable folder, or supply the programs through GARBOARD_PROGRAMS",
    }
}

fn explain_missing(programs: &[Tool], kubernetes: KubernetesVersion, reasons: &[String]) -> String {
    let names: Vec<_> = programs.iter().map(|program| program.name()).collect();
    let packages: BTreeSet<_> = programs
        .iter()
        .map(|program| match program.conda_package() {
            package if program.family().is_kubernetes() => format!("{package}={kubernetes}"),
            package => package.to_owned(),
        })
        .collect();
    let mut lines = vec![format!("cannot find or download {} (for Kubernetes {kubernetes}):", names.join(", "))];
    lines.extend(reasons.iter().map(|reason| format!("  {reason}")));
    lines.push("Put them in a folder and name it in GARBOARD_PROGRAMS.".to_owned());
    lines.push(format!("The conda-forge packages are: {}", Vec::from_iter(packages).join(" ")));
    lines.push("To download from a mirror, set GARBOARD_CONDA_MIRROR or GARBOARD_DOWNLOAD_MIRROR.".to_owned());
    lines.join("\n")
}

/// Why one package was not installed.
#[derive(Debug)]
pub(super) enum Failure {
    /// The source did not deliver it. Another source may.
    Unavailable(String),
    /// Trying elsewhere would not help, or would hide a bad checksum.
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
