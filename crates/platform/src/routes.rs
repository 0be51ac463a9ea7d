//! What the API does for Routes. Serving them is the router's job, which only a cluster with real nodes has.

pub(crate) mod admission;
pub(crate) mod ingresses;
