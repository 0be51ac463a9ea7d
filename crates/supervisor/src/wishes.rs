//! What a command asks of a cluster, and what that takes.

use std::time::Duration;

use garboard_host::namespace::Network;
use garboard_host::{lock, user};
use garboard_images::programs::KubernetesVersion;

use crate::folder::Content;
use crate::networks::{self, Networks};
use crate::roster::Roster;
use crate::{Change, Error, Folder, Inputs, Record};

/// What `up` or `node` was asked for.
pub struct Wishes {
    /// The files that it was given.
    pub inputs: Inputs,
    /// `--kubernetes`.
    pub kubernetes: Option<KubernetesVersion>,
    /// `--api-port`.
    pub api_port: Option<u16>,
    /// `--certificate-lifetime`.
    pub certificate_lifetime: Option<Duration>,
    /// What is to become of the nodes.
    pub nodes: Change,
}

/// The programs that have to be at hand.
pub struct Needs {
    /// The version of Kubernetes, if it is settled.
    pub kubernetes: Option<KubernetesVersion>,
    /// Whether a supervisor with real nodes has to be started.
    pub node_programs: bool,
}

impl Wishes {
    /// Only a change to the nodes.
    pub fn for_nodes(nodes: Change) -> Self {
        Self { inputs: Inputs::default(), kubernetes: None, api_port: None, certificate_lifetime: None, nodes }
    }

    /// Checks the wishes against what `folder` holds and what this process may do. Nothing is written.
    pub fn needs(&self, folder: &Folder) -> Result<Needs, Error> {
        let needs = match folder.content()? {
            Content::Nothing => {
                Needs { kubernetes: self.kubernetes, node_programs: self.first_roster()?.is_networked() }
            }
            Content::Cluster(record) => {
                let is_served = record.nodes.network.is_some() && lock::holder(&folder.supervisor_lock())?.is_some();
                let node_programs = self.check_against(folder, &record)?.is_networked() && !is_served;
                Needs { kubernetes: self.kubernetes.or(Some(record.kubernetes)), node_programs }
            }
        };
        if needs.node_programs {
            user::is_root().then_some(()).ok_or(Error::NeedsRoot("starting real nodes"))?;
            Network::create().map_err(Error::NoNamespaces)?;
        }
        Ok(needs)
    }

    pub(crate) fn first_roster(&self) -> Result<Roster, Error> {
        Roster::first(&self.nodes, networks::most_real_nodes(&self.inputs.config("")?))
    }

    /// Gives the roster that the cluster of `record` is to have.
    pub(crate) fn check_against(&self, folder: &Folder, record: &Record) -> Result<Roster, Error> {
        if self.kubernetes.is_some_and(|wanted| wanted.without_patch() != record.kubernetes) {
            return Err(Error::Unchangeable(format!("Kubernetes {}", record.kubernetes)));
        }
        let stored = Inputs::stored(folder)?;
        self.inputs.check_same_as(&stored, record)?;
        let config = stored.config(&record.name)?;
        let roster = record.nodes.after(&self.nodes, networks::most_real_nodes(&config))?;
        if roster.is_networked() {
            Networks::of(&config, record).check_fit_for_nodes()?;
        }
        Ok(roster)
    }
}
