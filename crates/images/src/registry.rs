//! Image registries: names, mirrors, credentials, trust, and a client.
//!
//! Only [`Client`] and [`HostSettings`] do I/O.

mod access;
mod auth;
mod client;
mod discover;
mod error;
mod manifest;
mod mirrors;
mod name;
mod order;
mod reference;
mod trust;

pub use access::Access;
pub use auth::{AuthFile, AuthProblem, Credentials};
pub use client::{Blob, Client};
pub use discover::HostSettings;
pub use error::Error;
pub use manifest::Manifest;
pub use mirrors::{MirrorRule, Mirrors, PullKind, SourcePolicy};
pub use name::{Digest, NameError, Registry, Repository, Version};
pub use reference::Reference;
pub use trust::Trust;
