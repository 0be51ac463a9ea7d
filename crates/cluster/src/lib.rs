//! Talks to a Kubernetes API server: clients, discovery, watches, leases and status.

pub mod admission;
mod backoff;
mod busy;
pub mod cache;
mod client;
mod component;
mod draining;
mod error;
mod keep;
mod lease;
mod metrics;
mod objects;
mod operator;
pub mod rbac;
mod replica;
mod serving;
mod sides;
mod tenure;
pub mod watch;

pub use backoff::Backoff;
pub use client::{ConnectError, Credentials, ServiceAccount, connect};
pub use component::{Component, Name, Reporter, RunError};
pub use error::ApiError;
pub use keep::{keep, keep_in};
pub use kube::Client;
pub use metrics::Metrics;
pub use objects::{Kind, Location, Objects};
pub use operator::Health;
pub use replica::{Replica, Reports};
pub use serving::{ClientTrust, Peer, Server, serve_mutual, serve_tls};
pub use sides::{Guest, Management};
