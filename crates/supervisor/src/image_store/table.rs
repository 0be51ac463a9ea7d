//! The table of the images that have been assembled for a cluster. It is the platform release's, and the default
//! cluster release's too.

use std::collections::BTreeMap;

use garboard_host::files;
use garboard_release::{Image, Release, VERSION};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::folder::{read_versioned, write_versioned};
use crate::{Error, Folder};

const FORMAT: u32 = 1;

/// The entries. The first two have OpenShift's names.
pub(crate) const SANDBOX: &str = "pod";
pub(crate) const DNS: &str = "coredns";
pub(crate) const GARBOARD: &str = "garboard";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Table {
    pub(super) images: BTreeMap<String, Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// `REPOSITORY@DIGEST`.
    pub reference: String,
    /// The file in the store that holds it.
    pub archive: String,
}

impl Table {
    /// Empty if it is missing or damaged, since the supervisor then makes it anew.
    pub(crate) fn read(folder: &Folder) -> Result<Self, Error> {
        match read_versioned(&folder.image_table(), FORMAT) {
            Err(Error::Damaged { .. }) => Ok(Self::default()),
            other => other,
        }
    }

    pub(super) fn write(&self, folder: &Folder) -> Result<(), Error> {
        write_versioned(&folder.image_table(), FORMAT, self, files::write)
    }

    /// A release that has this table and no manifests.
    pub(crate) fn release(&self, version: Version) -> Release {
        let images = self.images.iter().map(|(name, entry)| (name.clone(), entry.reference.clone()));
        Release::of_images(version, images.collect())
    }

    /// One of the platform release's images.
    pub(crate) fn image_for(&self, name: &str) -> Result<Image, Error> {
        let version = Version::parse(VERSION).map_err(Error::system("read Garboard's version"))?;
        self.release(version).image_for(name).map_err(|_| Error::System {
            action: "find a system image",
            cause: format!("{name} has not been assembled; run `garboard down` and `garboard up`"),
        })
    }
}
