//! OpenShift's API types, their CRDs, and the one YAML reader.
