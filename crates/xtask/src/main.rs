//! Runs Garboard's tests and benchmarks.

fn main() {}
