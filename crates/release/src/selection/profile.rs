//! The kinds of cluster that a manifest can be meant for.

use std::str::FromStr;

use crate::capability::UnknownName;

/// A cluster profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    /// An ordinary cluster, with any number of nodes.
    #[default]
    SelfManagedHighAvailability,
    /// A developer's single node.
    SingleNodeDeveloper,
    /// A guest of a hosted control plane.
    IbmCloudManaged,
    /// The management side of a hosted control plane.
    Hypershift,
}

impl Profile {
    pub(crate) const ALL: [Self; 4] =
        [Self::SelfManagedHighAvailability, Self::SingleNodeDeveloper, Self::IbmCloudManaged, Self::Hypershift];

    /// The name in annotations and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::SelfManagedHighAvailability => "self-managed-high-availability",
            Self::SingleNodeDeveloper => "single-node-developer",
            Self::IbmCloudManaged => "ibm-cloud-managed",
            Self::Hypershift => "hypershift",
        }
    }

    pub(crate) fn annotation(self) -> String {
        format!("{}{}", super::rules::INCLUDE, self.name())
    }

    /// Payloads list feature gates for two profiles only; the others use their nearest relative's.
    pub(crate) fn for_gates(self) -> Self {
        match self {
            Self::SelfManagedHighAvailability | Self::SingleNodeDeveloper => Self::SelfManagedHighAvailability,
            Self::IbmCloudManaged | Self::Hypershift => Self::IbmCloudManaged,
        }
    }
}

impl FromStr for Profile {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let profile = Self::ALL.into_iter().find(|profile| profile.name() == name);
        profile.ok_or_else(|| UnknownName::new("profile", name, &Self::ALL.map(Self::name)))
    }
}
