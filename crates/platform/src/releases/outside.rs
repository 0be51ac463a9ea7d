//! What updates need from outside the cluster: advice, signatures and images.

use std::sync::Arc;

use garboard_cluster::{ApiError, Client};
use garboard_images::registry::{self, Access, Reference};
use garboard_images::release::{Silent, Store};
use garboard_images::signature::Verification;
use garboard_images::web::{self, Server};
use garboard_release::update::{self, Advice, Provenance, Query, Refusal, Step, Target, Trust, Unadvised};
use garboard_release::{Payload, Release, Sources};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ListParams;

use crate::pulls;

/// The cluster with a release that has been retrieved.
pub(super) struct Retrieved {
    pub sources: Arc<Sources>,
    pub provenance: Provenance,
}

#[derive(Clone)]
pub(super) struct Outside {
    pub client: Client,
    pub store: Option<Store>,
    /// What the cluster was created from.
    pub installed: Arc<Sources>,
}

impl Outside {
    pub async fn advice(self, query: Query) -> Result<Advice, Unadvised> {
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let pairs =
            [("arch", architecture), ("channel", &query.channel), ("id", &query.id), ("version", &query.version)];
        let trust = pulls::access(self.client).await.trust;
        let graph = async { Server::at(&query.upstream, &trust).await?.ask(&pairs, Advice::MOST_BYTES).await };
        let graph = graph.await.map_err(|error| match error {
            web::Error::Unreachable(_) => Unadvised::RemoteFailed(error.to_string()),
            _ => Unadvised::ResponseFailed(error.to_string()),
        })?;
        let read = tokio::task::spawn_blocking(move || Advice::read(&graph, &query.version)).await;
        read.map_err(|error| Unadvised::ResponseInvalid(error.to_string()))?
    }

    /// Nothing of an image is downloaded before its signatures have been checked.
    pub async fn retrieve(self, (target, trust): (Target, Trust)) -> Result<Retrieved, Refusal> {
        if target.image == self.installed.release().image() {
            return Ok(Retrieved { sources: self.installed, provenance: Provenance::Installed });
        }
        let access = pulls::access(self.client.clone()).await;
        let provenance =
            self.verify(&target, &trust, &access.trust).await.map_or_else(Provenance::Unknown, |()| Provenance::Signed);
        update::may_load(&target, &provenance)?;
        let (payload, digest) = self.fetch(&access, &target.image).await?;
        Ok(Retrieved { sources: self.load(payload, target.pinned(&digest)).await?, provenance })
    }

    /// The release that the cluster has accepted before, from the stored copy.
    pub async fn recall(&self, image: &str) -> Option<Arc<Sources>> {
        self.load(self.store.as_ref()?.cached(&image.parse().ok()?).await?, image.into()).await.ok()
    }

    /// The same, if that copy is gone. Its digest vouches for it.
    pub async fn restore(self, image: String) -> Result<Arc<Sources>, Refusal> {
        let (payload, _) = self.fetch(&pulls::access(self.client.clone()).await, &image).await?;
        self.load(payload, image).await
    }

    async fn fetch(&self, access: &Access, image: &str) -> Result<(Payload, String), Refusal> {
        let image: Reference = image.parse().map_err(|error| Step::RetrievePayload.refuses(error))?;
        let store =
            self.store.as_ref().ok_or_else(|| Step::RetrievePayload.refuses("there is no folder to keep it in"))?;
        let fetched = store.fetch(access, &image, &Silent).await;
        let fetched = fetched.map_err(|error| Step::RetrievePayload.refuses(error))?;
        Ok((fetched.payload, fetched.pinned.digest().map(ToString::to_string).unwrap_or_default()))
    }

    async fn load(&self, payload: Payload, image: String) -> Result<Arc<Sources>, Refusal> {
        let profile = self.installed.profile();
        let loaded = tokio::task::spawn_blocking(move || Release::load_image(&payload, profile, &image)).await;
        let release = loaded.map_err(|error| Step::LoadPayload.refuses(error))?;
        Ok(Arc::new(self.installed.moved_to(release.map_err(|error| Step::LoadPayload.refuses(error))?)))
    }

    async fn verify(&self, target: &Target, trust: &Trust, authorities: &registry::Trust) -> Result<(), String> {
        let digest = target.digest()?;
        let mut verification = Verification::new(digest, &trust.keyrings)?;
        let maps = |namespace| Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        let own = maps(update::SIGNATURE_NAMESPACE).list(&ListParams::default().labels(update::SIGNATURE_LABEL)).await;
        let own = own.map_err(|error| ApiError::from(error).to_string())?;
        own.iter().flat_map(|map| update::signatures_in(map, digest)).for_each(|it| verification.consider(it));

        for store in &trust.stores {
            let mut authorities = authorities.clone();
            if let Some(name) = &store.ca {
                let bundle = maps(pulls::NAMESPACE).get(name).await.ok().and_then(|map| map.data?.remove("ca.crt"));
                if !authorities.add(&bundle.unwrap_or_default()) {
                    verification
                        .remark(format!("ConfigMap {}/{name} has no certificate under ca.crt", pulls::NAMESPACE));
                }
            }
            verification.search(&store.url, &authorities).await;
        }
        verification.verdict()
    }
}
