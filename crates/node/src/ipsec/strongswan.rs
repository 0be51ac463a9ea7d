//! Carries a node's pod traffic with strongSwan.

mod installation;

pub use self::installation::check_installed;
