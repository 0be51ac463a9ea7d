//! Local nodes, real and simulated, and their cloud controller.

pub mod cloud;
mod configs;
pub mod ipsec;
pub mod machine;
mod queue;
pub mod simulated;
pub mod volumes;
