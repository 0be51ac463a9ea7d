//! What can go wrong, in words that say what to do next.

use std::io;
use std::path::{Path, PathBuf};

const SAVE: &str = "`docker save -o FILE NAME` or `podman save -o FILE NAME`";

/// Why no archive was written. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is no image name, or not one that this image can have.
    #[error("{name:?} cannot name the image: {problem}; use a lower-case name such as web:1 or example.com/team/web:1")]
    Name {
        /// The text.
        name: String,
        /// What is wrong with it.
        problem: String,
    },

    /// An image needs a name from the caller.
    #[error("the archive gives an image {has}; give it a name such as web:1, or save it by name and not by ID")]
    Unnamed {
        /// What it has instead.
        has: String,
    },

    /// It is unclear which image a name means.
    #[error("{problem}; save and load the images one at a time")]
    Ambiguous {
        /// Why.
        problem: String,
    },

    /// The input is something else.
    #[error("this is not an image archive: {problem}; make one with {SAVE}")]
    NotAnArchive {
        /// What it is instead.
        problem: String,
    },

    /// The input is a container's files.
    #[error("this is a root file system, such as `docker export` writes, and not an image; save the image with {SAVE}")]
    RootFileSystem,

    /// The input has a compression that Garboard does not read.
    #[error("the archive is compressed with xz; unpack it with `xz -d` first")]
    Xz,

    /// The archive is cut short, or contradicts itself.
    #[error("the archive is damaged or incomplete: {problem}; save or copy it again")]
    Damaged {
        /// How.
        problem: String,
    },

    /// The archive exceeds a limit.
    #[error("the archive has {excess}; save fewer or smaller images, or pull them from a registry")]
    TooLarge {
        /// Which, as the rest of a sentence.
        excess: String,
    },

    /// An image cannot run on this machine.
    #[error(
        "the archive holds an image for {found} only, and this machine is {wanted}; \
         build or pull it with `--platform {wanted}` and save it again"
    )]
    Platform {
        /// The platforms that it has.
        found: String,
        /// This machine's.
        wanted: String,
    },

    /// A recipe asks for something impossible.
    #[error("cannot put {path:?} in the image: {problem}")]
    Recipe {
        /// The path in the image.
        path: PathBuf,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// A file on this machine cannot go into an image.
    #[error("cannot make an image of {}: {problem}; check that it is installed and runs here", path.display())]
    Program {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },

    /// The archive, or the temporary file beside it, could not be written.
    #[error("cannot write {}: {cause}; name a file in a writable folder with enough space", path.display())]
    Write {
        /// The archive.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the fault is in the archive or the name that the user gave.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Recipe { .. } | Self::Program { .. } | Self::Write { .. })
    }

    pub(super) fn damaged(problem: impl ToString) -> Self {
        Self::Damaged { problem: problem.to_string() }
    }

    pub(super) fn program(path: &Path, problem: impl ToString) -> Self {
        Self::Program { path: path.to_owned(), problem: problem.to_string() }
    }

    /// For `map_err` on a write to `path`.
    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}
