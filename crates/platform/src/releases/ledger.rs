//! Where the engine's ledger is kept.

use garboard_cluster::{ApiError, Client};
use garboard_release::{Ledger, NAMESPACE};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams};

use super::engine::Error;

pub(super) const LEDGER: &str = "release-ledger";
const KEY: &str = "ledger.json";

/// The ledger's ConfigMap. Only the leader writes it, or bootstrap before there is one.
pub(super) struct LedgerStore {
    api: Api<ConfigMap>,
    stored: Option<Ledger>,
}

impl LedgerStore {
    pub(super) fn new(client: Client) -> Self {
        Self { api: Api::namespaced(client, NAMESPACE), stored: None }
    }

    /// Replaces `ledger` with the stored one, the first time that this succeeds.
    pub(super) async fn load_once(&mut self, ledger: &mut Ledger) -> Result<(), Error> {
        if self.stored.is_none() {
            let map = self.api.get_opt(LEDGER).await.map_err(ApiError::from)?;
            let text = map.and_then(|map| map.data?.remove(KEY));
            *ledger = text.as_deref().map(Ledger::from_json).transpose()?.unwrap_or_default();
            self.stored = Some(ledger.clone());
        }
        Ok(())
    }

    /// Stores `ledger`, if it has changed.
    pub(super) async fn save(&mut self, ledger: &Ledger) -> Result<(), ApiError> {
        if self.stored.as_ref() != Some(ledger) {
            let map = ConfigMap {
                metadata: ObjectMeta { name: Some(LEDGER.into()), ..Default::default() },
                data: Some([(KEY.into(), ledger.to_json())].into()),
                ..Default::default()
            };
            self.api.patch(LEDGER, &PatchParams::apply("garboard").force(), &Patch::Apply(map)).await?;
            self.stored = Some(ledger.clone());
        }
        Ok(())
    }
}
