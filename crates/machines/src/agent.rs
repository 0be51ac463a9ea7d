//! What a node does about its machine configuration. Real and simulated nodes decide alike.
//!
//! ```text
//! old and new Config ─▶ refusal ────────────────────────────┐
//!          └─▶ Changes ─▶ Needs (by the disruption policy) ─┴─▶ Facts ─▶ next ─▶ Step
//! ```

mod changes;
mod needs;
mod registries;
mod step;
#[cfg(test)]
mod tests;

pub use self::changes::{Changes, IPSEC_EXTENSION, refusal};
pub use self::needs::{Action, Needs, POLICY_OBJECT, policy_in};
pub use self::step::{Facts, Failure, Step, annotations, next};
