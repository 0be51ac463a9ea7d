//! The file that makes a folder a cluster.

use std::path::Path;

use garboard_host::files;
use garboard_images::programs::KubernetesVersion;
use garboard_release::install_config::ClusterIdentity;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Error;
use crate::roster::Roster;

/// The version of the whole folder's layout. 2 only adds files, but a reader of 1 would ignore them, and undo updates.
const FORMAT: u32 = 2;
/// That of a cluster of Kubernetes alone, which a reader of 2 would put Garboard on.
const STOCK_FORMAT: u32 = 3;

/// What a cluster is, apart from its inputs and its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub(crate) format: u32,
    /// The cluster's name in kubeconfigs.
    pub name: String,
    /// ClusterVersion's `clusterID`.
    #[serde(rename = "clusterID")]
    pub cluster_id: Uuid,
    /// The minor version of Kubernetes.
    pub kubernetes: KubernetesVersion,
    /// The newest etcd that has opened the data.
    pub etcd: semver::Version,
    /// The API server's port on 127.0.0.1.
    pub api_port: u16,
    /// Whether Garboard made the folder itself, and so may remove it.
    pub made_folder: bool,
    #[serde(default)]
    pub(crate) nodes: Roster,
    /// Whether it was created with real nodes, and so without the install-config's IPv6 service network.
    #[serde(default)]
    pub(crate) ipv4_services: bool,
    /// For how many seconds the controller manager signs certificates, if not for its default of a year.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) certificate_seconds: Option<u64>,
    /// Whether it is Kubernetes alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stock: bool,
}

impl Record {
    pub(crate) fn format_for(stock: bool) -> u32 {
        if stock { STOCK_FORMAT } else { FORMAT }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let bytes = files::read(path, 1 << 20)?;
        let damaged = |error: serde_json::Error| Error::Damaged { path: path.into(), cause: error.to_string() };
        match serde_json::from_slice(&bytes).map_err(damaged)? {
            Versioned { format } if format > STOCK_FORMAT => {
                Err(Error::NewerFormat { path: path.into(), found: format, known: STOCK_FORMAT })
            }
            _ => serde_json::from_slice(&bytes).map_err(damaged),
        }
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), Error> {
        Ok(files::write_durably(path, format!("{:#}\n", serde_json::json!(self)).as_bytes())?)
    }

    /// Where the API server is.
    pub fn api_url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    pub(crate) fn identity(&self) -> ClusterIdentity {
        ClusterIdentity { cluster_id: self.cluster_id, api_url: self.api_url() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Record, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Record::read(file.path())
    }

    /// Format 1 as released. It must stay readable.
    #[test]
    fn format_1_is_read() {
        let text = r#"{"apiPort": 20001, "clusterID": "6c1d0b5e-2f7a-4c55-9d3e-0a1b2c3d4e5f", "etcd": "3.4.16",
            "format": 1, "kubernetes": "1.34", "madeFolder": true, "name": "default"}"#;
        let record = read(text).unwrap();
        assert_eq!((record.api_url().as_str(), record.kubernetes.minor()), ("https://127.0.0.1:20001", 34));
    }

    #[test]
    fn a_newer_or_damaged_record_is_refused() {
        assert!(matches!(read(r#"{"format": 4, "apiPort": []}"#), Err(Error::NewerFormat { found: 4, .. })));
        assert!(matches!(read(r#"{"format": 1}"#), Err(Error::Damaged { .. })));
        assert!(matches!(read(""), Err(Error::Damaged { .. })));
    }
}
