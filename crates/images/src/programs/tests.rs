//! The finder as a whole, against shell scripts and a mirror on loopback.

mod finding;
mod installing;
mod machine;
mod mirror;
mod nodes;
