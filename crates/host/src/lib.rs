//! Works on this machine: files, locks, ports, certificates, logs and processes.
