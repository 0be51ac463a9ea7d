//! `operator.openshift.io/v1`: settings for individual operators.

mod machine_configuration;
mod network;

pub use machine_configuration::*;
pub use network::*;

use schemars::transform::Transform;

use crate::schema::{both, default, one_of};

const MANAGEMENT_STATES: &[&str] = &["Managed", "Unmanaged", "Force", "Removed"];

fn log_level() -> impl Transform {
    both(one_of(&["", "Normal", "Debug", "Trace", "TraceAll"]), default("Normal"))
}
