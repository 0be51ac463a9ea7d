//! Local nodes, real and simulated.

mod queue;
pub mod simulated;
pub mod volumes;
