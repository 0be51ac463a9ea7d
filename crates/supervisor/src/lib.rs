//! A local cluster: its folder, its credentials, and the process that keeps it running.
//!
//! ```text
//! up ─▶ Folder (record, inputs, credentials) ─▶ supervisor ─▶ etcd ─▶ kube-apiserver ─▶ bootstrap ─▶ base, platform
//!  ▲                                                │                       └─▶ controller manager, scheduler
//!  └──────────────── Status ◀── Snapshot ◀──────────┘
//! ```

mod commands;
mod credentials;
mod daemon;
mod error;
mod folder;
mod inputs;
mod kubeconfig;
mod lifecycle;
mod probe;
mod process;
#[expect(dead_code, reason = "nothing starts nodes yet")]
mod pulls;
mod record;
mod snapshot;
mod status;

pub use credentials::webhook_callers;
pub use daemon::supervise;
pub use error::Error;
pub use folder::{Folder, Removal};
pub use inputs::{Inputs, load_install_config, load_release};
pub use lifecycle::{Session, Wishes, await_stop, delete, stop};
pub use process::Process;
pub use record::Record;
pub use status::{Inspector, Status};
