//! Which of the kubelets' certificate signing requests are approved.
//!
//! A [`Csr`] is read once, for all that can be told from the request alone. What is left is judged against the
//! [`Evidence`]. The [`Docket`] holds both, and says what to do next whenever either changes.

mod content;
mod docket;
mod evidence;
mod grants;
mod hosts;
mod judge;
mod machine;
mod node;
mod policy;
mod refusal;
mod request;
#[cfg(test)]
mod tests;

pub use docket::{Approval, Call, Docket, Outcome, Step};
pub use evidence::{Evidence, Fact};
pub use machine::{Availability, Machine, MachineApi, MachineId};
pub use node::{Answer, Dial, Node};
pub use policy::{POLICY_CONFIG_MAP, Settings};
pub use refusal::Refusal;
pub use request::Csr;
