//! Works on this machine: files, locks, ports, certificates, logs, processes, namespaces and networks.

pub mod archive;
pub mod cgroup;
pub mod esp;
pub mod files;
pub mod firewall;
pub mod lock;
pub mod log;
pub mod mounts;
pub mod namespace;
pub mod netlink;
pub mod pki;
pub mod ports;
pub mod process;
pub mod socket;
pub mod supervise;
pub mod user;

pub use files::FileError;
