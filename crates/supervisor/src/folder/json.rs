//! The JSON files in a cluster's folder, and the versions of their formats.

use std::path::Path;

use garboard_host::{FileError, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Reads a file that `up` has left for the supervisor, or that for `down`.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let damaged = |error: serde_json::Error| Error::Damaged { path: path.into(), cause: error.to_string() };
    serde_json::from_slice(&files::read(path, 1 << 20)?).map_err(damaged)
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Reads a file whose format is at most `known`. One that is missing reads as the default.
pub(crate) fn read_versioned<T: DeserializeOwned + Default>(path: &Path, known: u32) -> Result<T, Error> {
    match read_json(path) {
        Ok(Versioned { format: found, content: () }) if found > known => {
            Err(Error::NewerFormat { path: path.into(), found, known })
        }
        Ok(_) => read_json(path),
        Err(Error::File(error)) if error.is_not_found() => Ok(T::default()),
        Err(error) => Err(error),
    }
}

/// Has `write` store what [`read_versioned`] reads.
pub(crate) fn write_versioned(
    path: &Path,
    format: u32,
    content: &impl Serialize,
    write: fn(&Path, &[u8]) -> Result<(), FileError>,
) -> Result<(), Error> {
    Ok(write(path, format!("{:#}\n", serde_json::json!(Versioned { format, content })).as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Stored {
        count: u32,
    }

    #[test]
    fn a_missing_file_is_the_default_and_a_newer_one_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("stored.json");
        assert_eq!(read_versioned::<Stored>(&path, 1).unwrap(), Stored::default());
        write_versioned(&path, 2, &Stored { count: 7 }, files::write).unwrap();
        assert_eq!(read_versioned::<Stored>(&path, 2).unwrap(), Stored { count: 7 });
        assert!(matches!(read_versioned::<Stored>(&path, 1), Err(Error::NewerFormat { found: 2, known: 1, .. })));
    }
}
