//! Drives the built binary and the real `oc` against real clusters. One binary, so that tests can share them.

#![cfg(test)]

mod approver;
mod check;
mod cloud;
mod crashes;
mod drift;
mod fresh_cluster;
mod harness;
mod hosted;
mod install;
mod ipsec;
mod lifecycle;
mod nodes;
mod outages;
mod own_image;
mod plan;
mod pools;
mod programs;
mod projects;
mod quota;
mod refusals;
mod release_images;
mod samples;
mod sccs;
mod simulated;
mod soak;
mod traps;
mod updates;
mod upgrades;
mod volumes;
