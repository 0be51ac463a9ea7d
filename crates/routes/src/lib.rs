//! Decides who may make which Route, which Routes are served, and how HAProxy is configured for them.
//!
//! ```text
//! Ingress ─▶ ingress ─▶ admission ─▶ Route ─▶ Entry ─▶ claims ─┬─▶ haproxy ◀─ endpoints
//!                                                              └─▶ status
//! ```
//!
//! An [`Entry`] holds what a Route means, and none of its text that has not been checked or encoded.

pub mod admission;
pub mod claims;
pub mod endpoints;
mod entry;
pub mod haproxy;
mod headers;
pub mod ingress;
mod options;
mod pem;
pub mod status;
#[cfg(test)]
mod tests;
pub mod world;

pub use entry::{Entry, Rejection, host_of};

/// A namespace and a name.
pub type Key = (String, String);

/// Short enough for a name, and long enough that nobody finds a second text with it.
fn digest(text: &str) -> String {
    use sha2::Digest;
    hex::encode(&sha2::Sha256::digest(text)[..16])
}
