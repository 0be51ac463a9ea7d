//! Local nodes, real and simulated.

pub mod machine;
mod queue;
pub mod simulated;
pub mod volumes;
