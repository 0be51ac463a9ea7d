//! The platform process: keeps a cluster's releases applied.
