//! Which pool has which nodes, and how a pool's configuration rolls out to them.

mod membership;

pub use self::membership::{MASTER, Unowned, WORKER, owner};
