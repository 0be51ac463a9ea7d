//! Local nodes, real and simulated.
