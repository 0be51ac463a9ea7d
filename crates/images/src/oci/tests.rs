//! Whole archives: assembled from this machine's shell, or written as each tool writes them.

mod archives;
mod assembling;
mod loading;
mod refusing;
