//! A local cluster: its folder, its credentials, and the process that keeps it running.
//!
//! ```text
//! up ─▶ Folder (record, inputs, credentials) ─▶ supervisor ─▶ etcd ─▶ kube-apiserver ─▶ bootstrap ─▶ base, platform
//!  ▲                                                │                       └─▶ controller manager, scheduler, nodes
//!  └──────────────── Status ◀── Snapshot ◀──────────┘
//! ```

mod commands;
mod credentials;
mod daemon;
mod error;
mod folder;
mod given_release;
mod image_store;
mod inputs;
mod kubeconfig;
mod lifecycle;
mod networks;
mod nodes;
mod probe;
mod process;
mod pulls;
mod record;
mod roster;
mod snapshot;
mod status;
mod stopping;
mod wishes;

pub use crate::given_release::{GivenRelease, read_component};
pub use credentials::webhook_callers;
pub use daemon::supervise;
pub use error::Error;
pub use folder::{Folder, Removal};
pub use image_store::{ImageStore, PlaneImage};
pub use inputs::{Inputs, load_install_config, load_release};
pub use lifecycle::{Session, amend_roster, strike_off};
pub use process::Process;
pub use record::Record;
pub use roster::{Change, Kind};
pub use status::{Inspector, NodeStatus, Routes, Status};
pub use stopping::{await_stop, delete, stop};
pub use wishes::{Needs, Wishes};
