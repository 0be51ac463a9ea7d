//! Works on this machine: files, locks, ports, certificates, logs and processes.

pub mod archive;
pub mod files;
pub mod lock;
pub mod log;
pub mod pki;
pub mod ports;
pub mod process;
pub mod socket;
pub mod supervise;

pub use files::FileError;
