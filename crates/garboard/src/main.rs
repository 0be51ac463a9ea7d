//! OpenShift's platform layer as one binary on unmodified Kubernetes.

fn main() {}
