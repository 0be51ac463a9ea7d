//! Finds, downloads and verifies the programs that a cluster runs, and makes and reads images.

pub mod oci;
pub mod programs;
pub mod registry;
pub mod release;
pub mod signature;
pub mod web;
