//! Talks to a Kubernetes API server: clients, discovery, watches, leases and status.
