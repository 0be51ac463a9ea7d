//! Local nodes, real and simulated, and their cloud controller.

pub mod cloud;
pub mod ipsec;
pub mod machine;
mod queue;
pub mod simulated;
pub mod volumes;
