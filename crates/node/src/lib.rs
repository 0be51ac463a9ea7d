//! Local nodes, real and simulated, their agent and their cloud controller.

pub mod agent;
pub mod cloud;
mod configs;
mod events;
pub mod ipsec;
pub mod machine;
mod queue;
pub mod simulated;
pub mod volumes;
