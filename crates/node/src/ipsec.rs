//! A node's part in the encryption of pod traffic.

mod certificate;
mod follow;
pub mod simulated;
pub mod strongswan;

use garboard_machines::ipsec::wanted::{Tunnels, Wanted};

pub use self::follow::follow;

/// What carries a node's pod traffic.
pub trait Datapath {
    /// Brings the node to `wanted`, in an order that loses nothing, and says which tunnels stand now. It is called
    /// again and again, and changes only what differs. The error is a cause and a next step.
    fn apply(&mut self, wanted: &Wanted) -> impl Future<Output = Result<Tunnels, String>>;

    /// Whether it sends and accepts as `wanted` has it, although [`Self::apply`] has failed to bring up the tunnels.
    fn has_steered(&self, _wanted: &Wanted) -> bool {
        false
    }
}
