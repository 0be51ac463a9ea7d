//! `hypershift.openshift.io/v1beta1`: clusters whose control planes run as pods of this one.

mod control_plane;
mod hosted_cluster;
mod networking;
mod node_pool;
mod stored;

pub use control_plane::*;
pub use hosted_cluster::*;
pub use networking::*;
pub use node_pool::*;

use schemars::transform::Transform;

use crate::schema::{LABEL, pattern};

/// A boolean or an RFC 3339 time. Only the shape is checked: an impossible date is reported in a condition.
fn pause() -> impl Transform {
    pattern(r"^([Tt]rue|[Ff]alse|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d.*)$")
}

/// The name part of a label or taint key, and also a value.
const LABEL_NAME: &str = r"[[:alnum:]]([-.\w]{0,61}[[:alnum:]])?";

/// The key of a label or taint.
fn label_key() -> impl Transform {
    pattern(format!(r"^({LABEL}(\.{LABEL})*/)?{LABEL_NAME}$"))
}
