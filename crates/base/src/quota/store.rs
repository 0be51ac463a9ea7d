//! Reads one quota, and replaces its status by compare-and-swap.

use std::sync::Arc;

use garboard_api::quota::{ClusterResourceQuota, ClusterResourceQuotaStatus};
use garboard_cluster::{ApiError, Client};
use garboard_policy::quota::{Ledger, Quota};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, PostParams};
use serde::Deserialize;
use serde_json::json;

use super::{ask, version_of};

/// Untyped, so that a quota which cannot be read does not break the watch of them all.
pub(super) fn api(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::erase::<ClusterResourceQuota>(&()))
}

/// One version of a quota.
pub(super) struct Stored {
    pub quota: Quota,
    pub version: u64,
    pub edition: Edition,
}

/// A UID and a generation, which together tell one spec from any other.
pub(super) type Edition = (String, i64);

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl Stored {
    pub(super) fn read(object: DynamicObject) -> Option<Arc<Self>> {
        let (version, name) = (version_of(&object.metadata), object.metadata.name?);
        let spec = Deserialize::deserialize(&object.data["spec"])
            .inspect_err(|error| tracing::warn!("ignoring ClusterResourceQuota {name}, which is unreadable: {error}"));
        // An unreadable status is as good as none: it is counted again.
        let status = ClusterResourceQuotaStatus::deserialize(&object.data["status"]).unwrap_or_default();
        let edition = (object.metadata.uid.unwrap_or_default(), object.metadata.generation.unwrap_or_default());
        let quota = Quota::new(name, edition.1, spec.ok()?, status.into());
        Some(Arc::new(Self { quota, version, edition }))
    }
}

/// A turn at one quota. Turns are taken one at a time, so that a replica never conflicts with itself.
#[derive(Default)]
pub(super) struct Turn {
    /// What this replica last read or wrote, until the watch brings it.
    latest: Option<Arc<Stored>>,
    /// The last write failed, so nothing at hand is likely to be current.
    pub is_stale: bool,
}

impl Turn {
    /// The newer of `cached` and what earlier turns saw.
    pub(super) fn newest(&mut self, cached: Option<Arc<Stored>>) -> Option<Arc<Stored>> {
        self.latest.take_if(|latest| cached.as_ref().is_none_or(|cached| cached.version >= latest.version));
        self.latest.clone().or(cached)
    }

    /// The quota as it is now, if it still exists.
    pub(super) async fn read(&mut self, client: &Client, name: &str) -> Result<Option<Arc<Stored>>, ApiError> {
        self.latest = ask(api(client).get_opt(name)).await?.and_then(Stored::read);
        self.is_stale = false;
        Ok(self.latest.clone())
    }

    /// Fails unless `over` is still the current version.
    pub(super) async fn write(&mut self, client: &Client, over: &Stored, ledger: &Ledger) -> Result<(), ApiError> {
        let name = &over.quota.name;
        let mut object = DynamicObject::new(name, &ApiResource::erase::<ClusterResourceQuota>(&()));
        object.metadata.resource_version = Some(over.version.to_string());
        object.data = json!({ "status": ClusterResourceQuotaStatus::from(ledger) });
        // Set beforehand, since the call may be cancelled.
        self.is_stale = true;
        self.latest = Stored::read(ask(api(client).replace_status(name, &PostParams::default(), &object)).await?);
        self.is_stale = false;
        Ok(())
    }
}
