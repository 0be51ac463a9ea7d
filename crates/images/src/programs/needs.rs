//! The table of what nodes need from the distribution.

use std::fmt;

use semver::Version;

use super::NodeProgram;
use super::probe::Question;

pub(super) const CNI_PLUGINS: [&str; 4] = ["ptp", "host-local", "loopback", "portmap"];

/// Something that Garboard does not download.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Containerd,
    Ctr,
    Shim,
    Runc,
    Busybox,
    Nft,
    Iptables,
    CniPlugins,
}

impl Need {
    pub const ALL: [Self; 8] = [
        Self::Containerd,
        Self::Ctr,
        Self::Shim,
        Self::Runc,
        Self::Busybox,
        Self::Nft,
        Self::Iptables,
        Self::CniPlugins,
    ];

    /// `None` for the plugins, which are a folder.
    pub fn program(self) -> Option<NodeProgram> {
        match self {
            Self::Containerd => Some(NodeProgram::Containerd),
            Self::Ctr => Some(NodeProgram::Ctr),
            Self::Shim => Some(NodeProgram::Shim),
            Self::Runc => Some(NodeProgram::Runc),
            Self::Busybox => Some(NodeProgram::Busybox),
            Self::Nft => Some(NodeProgram::Nft),
            Self::Iptables => Some(NodeProgram::Iptables),
            Self::CniPlugins => None,
        }
    }

    /// The oldest version that serves and how to ask for it, where that matters.
    pub fn minimum(self) -> Option<(Version, Question)> {
        let (minimum, label) = match self {
            // The first with version 1 of the kubelet's runtime interface.
            Self::Containerd => (Version::new(1, 6, 0), "containerd"),
            // kube-proxy's own minimum.
            Self::Nft => (Version::new(1, 0, 1), "nftables"),
            _ => return None,
        };
        Some((minimum, Question { name: self.program()?.name(), arguments: &["--version"], label }))
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.program(), self.minimum()) {
            (Some(program), Some((minimum, _))) => write!(f, "{program} {minimum} or later"),
            (Some(program), None) => write!(f, "{program}"),
            (None, _) => write!(f, "the CNI plugins ({})", CNI_PLUGINS.join(", ")),
        }
    }
}
