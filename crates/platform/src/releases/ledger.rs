//! Where the engine's ledger is kept.

use garboard_cluster::{ApiError, Client};
use garboard_release::{Ledger, NAMESPACE, ObjectId};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::core::ApiResource;

use super::engine::Error;
use super::watches::{Change, Target};

pub(super) const LEDGER: &str = "release-ledger";
const KEY: &str = "ledger.json";

/// The ledger's ConfigMap. Only the leader writes it, or bootstrap before there is one.
pub(super) struct LedgerStore {
    api: Api<ConfigMap>,
    stored: Option<Ledger>,
    /// The ConfigMap's resource version when it held `stored`.
    version: Option<String>,
    is_disturbed: bool,
}

impl LedgerStore {
    pub(super) fn new(client: Client) -> Self {
        Self { api: Api::namespaced(client, NAMESPACE), stored: None, version: None, is_disturbed: false }
    }

    /// Replaces `ledger` with the stored one, the first time that this succeeds.
    pub(super) async fn load_once(&mut self, ledger: &mut Ledger) -> Result<(), Error> {
        if self.stored.is_none() {
            let map = self.api.get_opt(LEDGER).await.map_err(ApiError::from)?;
            self.version = map.as_ref().and_then(|map| map.metadata.resource_version.clone());
            let text = map.and_then(|map| map.data?.remove(KEY));
            *ledger = text.as_deref().map(Ledger::from_json).transpose()?.unwrap_or_default();
            self.stored = Some(ledger.clone());
        }
        Ok(())
    }

    pub(super) fn exists(&self) -> bool {
        self.version.is_some()
    }

    pub(super) fn target() -> Target {
        Target { resource: ApiResource::erase::<ConfigMap>(&()), namespace: Some(NAMESPACE.into()) }
    }

    /// Takes in what a watch saw. Returns whether somebody else may have changed or deleted the ConfigMap.
    pub(super) fn note(&mut self, change: &Change) -> bool {
        let is_foreign = match change {
            Change::Object { id, version } => {
                *id == ObjectId::new("", "ConfigMap", NAMESPACE, LEDGER) && *version != self.version
            }
            Change::Listed { kind, .. } => kind == "ConfigMap",
        };
        self.is_disturbed |= is_foreign;
        is_foreign
    }

    /// Stores `ledger`, unless that is what is stored.
    pub(super) async fn save(&mut self, ledger: &Ledger) -> Result<(), ApiError> {
        let is_intact = !self.is_disturbed
            || self.api.get_metadata_opt(LEDGER).await?.and_then(|map| map.metadata.resource_version) == self.version;
        if !is_intact || self.stored.as_ref() != Some(ledger) {
            let map = ConfigMap {
                metadata: ObjectMeta { name: Some(LEDGER.into()), ..Default::default() },
                data: Some([(KEY.into(), ledger.to_json())].into()),
                ..Default::default()
            };
            let map = self.api.patch(LEDGER, &PatchParams::apply("garboard").force(), &Patch::Apply(map)).await?;
            (self.stored, self.version) = (Some(ledger.clone()), map.metadata.resource_version);
        }
        self.is_disturbed = false;
        Ok(())
    }
}
