//! The machine pools' sizes, and the topologies that follow from them.

use serde::Deserialize;

use super::field::{Fault, Field};

const DEFAULT_REPLICAS: u32 = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Written {
    control_plane: Pool,
    arbiter: Pool,
    compute: Vec<Pool>,
    cpu_partitioning_mode: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pool {
    name: String,
    replicas: Option<u32>,
}

/// The default is a single node.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Pools {
    pub control_plane: u32,
    /// The size of each compute pool. There is at least one.
    pub compute: Vec<u32>,
    has_arbiter: bool,
    partitions_cpus: bool,
}

impl Default for Pools {
    fn default() -> Self {
        Self { control_plane: 1, compute: vec![0], has_arbiter: false, partitions_cpus: false }
    }
}

impl Written {
    pub(super) fn check(self) -> Result<Pools, Fault> {
        let control_plane = self.control_plane.replicas.unwrap_or(DEFAULT_REPLICAS);
        if control_plane == 0 {
            return Err(Field::of("controlPlane.replicas").fault("a cluster needs a control plane; use 1 or more"));
        }
        let size = |pool: &Pool| pool.replicas.unwrap_or(if pool.name == "edge" { 0 } else { DEFAULT_REPLICAS });
        Ok(Pools {
            control_plane,
            compute: if self.compute.is_empty() {
                vec![DEFAULT_REPLICAS]
            } else {
                self.compute.iter().map(size).collect()
            },
            has_arbiter: self.arbiter.replicas.is_some_and(|replicas| replicas > 0),
            partitions_cpus: self.cpu_partitioning_mode == "AllNodes",
        })
    }
}

impl Pools {
    pub(super) fn control_plane_topology(&self) -> &'static str {
        match self.control_plane {
            1 => "SingleReplica",
            2 if self.has_arbiter => "HighlyAvailableArbiter",
            2 => "DualReplica",
            _ => "HighlyAvailable",
        }
    }

    /// Routers and the like run on the workers, or on the control plane if there are none.
    pub(super) fn infrastructure_topology(&self) -> &'static str {
        let workers: u64 = self.compute.iter().copied().map(u64::from).sum();
        match (workers, self.control_plane) {
            (0, 1) | (1, _) => "SingleReplica",
            _ => "HighlyAvailable",
        }
    }

    pub(super) fn cpu_partitioning(&self) -> &'static str {
        if self.partitions_cpus { "AllNodes" } else { "None" }
    }
}
