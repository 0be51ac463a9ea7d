//! `security.openshift.io/v1` and its internal group: what pods may do, and which UIDs are taken.

mod constraints;
mod defaults;
mod range_allocation;

pub use constraints::*;
pub use defaults::{default_constraint_roles, default_constraints};
pub use range_allocation::*;
