//! Finds, downloads and verifies the programs that a cluster runs.

pub mod programs;
