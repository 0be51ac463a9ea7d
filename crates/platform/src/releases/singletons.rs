//! The few objects from which a pass starts, and on which it reports.

use std::fmt::Debug;

use garboard_api::config::{ClusterVersion, ClusterVersionStatus, FeatureGate, FeatureGateStatus, Proxy};
use garboard_cluster::{ApiError, Client};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams};
use kube::core::ApiResource;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

pub(super) struct Singletons(pub Client);

impl Singletons {
    /// The kinds that [`Self::read`] reads.
    pub fn kinds() -> [ApiResource; 3] {
        [
            ApiResource::erase::<ClusterVersion>(&()),
            ApiResource::erase::<FeatureGate>(&()),
            ApiResource::erase::<Proxy>(&()),
        ]
    }

    pub async fn read(&self) -> Result<(Option<ClusterVersion>, Option<FeatureGate>, Option<Proxy>), ApiError> {
        futures::try_join!(self.get("version"), self.get("cluster"), self.get("cluster"))
    }

    /// A singleton, unless it is missing or on its way out.
    async fn get<K>(&self, name: &str) -> Result<Option<K>, ApiError>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        match Api::<K>::all(self.0.clone()).get(name).await.map_err(ApiError::from) {
            Err(error) if error.is_not_found() => Ok(None),
            object => Ok(Some(object?).filter(|object| object.meta().deletion_timestamp.is_none())),
        }
    }

    pub async fn has_nodes(&self) -> Result<bool, ApiError> {
        let nodes = Api::<Node>::all(self.0.clone()).list_metadata(&ListParams::default().limit(1)).await?;
        Ok(!nodes.items.is_empty())
    }

    pub async fn write_status(
        &self,
        mut version: ClusterVersion,
        status: ClusterVersionStatus,
    ) -> Result<ClusterVersion, ApiError> {
        if version.status.as_ref() == Some(&status) {
            return Ok(version);
        }
        version.status = Some(status);
        Ok(Api::all(self.0.clone()).replace_status("version", &PostParams::default(), &version).await?)
    }

    pub async fn write_gates(&self, features: &FeatureGate, status: FeatureGateStatus) -> Result<(), ApiError> {
        if features.status.as_ref() != Some(&status) {
            let features = FeatureGate { status: Some(status), ..features.clone() };
            Api::<FeatureGate>::all(self.0.clone())
                .replace_status("cluster", &PostParams::default(), &features)
                .await?;
        }
        Ok(())
    }
}
