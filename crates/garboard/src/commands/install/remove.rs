//! Takes away what an installation does not need, or all of it. It asks nothing of Garboard's pods, which may be dead.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use garboard_install::removal::{self, BINDINGS, BY_PRODUCTS, HOOKS, MACHINERY, Type};
use garboard_install::{Feature, Installation};
use garboard_release::NAMESPACE;
use serde_json::{Value, json};

use super::target::{NAMESPACES, Target, meta};

pub const HOSTED_CLUSTERS: Type = ("hypershift.openshift.io/v1beta1", "HostedCluster");
const NODE_POOLS: Type = ("hypershift.openshift.io/v1beta1", "NodePool");
/// For every API server to take up that a binding is gone.
const UPTAKE: Duration = Duration::from_secs(1);

struct Removal<'a> {
    target: &'a Target,
    kept: Option<&'a Installation>,
    /// The kind, namespace and name of each object of that.
    needed: BTreeSet<[String; 3]>,
    count: usize,
}

/// Returns how many objects it has deleted. With `purge`, namespaces lose their ranges too.
pub async fn all_but(target: &Target, kept: Option<&Installation>, purge: bool) -> Result<usize> {
    let tasks = kept.map(Installation::tasks).transpose()?.unwrap_or_default();
    let needed =
        tasks.iter().map(|task| task.manifest.id()).map(|id| [&id.kind, &id.namespace, &id.name].map(String::clone));
    let mut removal = Removal { target, kept, needed: needed.collect(), count: 0 };
    removal.named(&HOOKS).await?;
    removal.labelled(&BINDINGS).await?;
    if removal.count > 0 {
        // Until now a leader has put its hooks back.
        removal.named(&HOOKS).await?;
        tokio::time::sleep(UPTAKE).await;
        removal.named(&HOOKS).await?;
    }
    if removal.drops(Feature::Policy) {
        removal.unlabel_namespaces(purge).await?;
    }
    if removal.drops(Feature::Hosted) {
        removal.release_finalizers().await?;
    }
    removal.named(&BY_PRODUCTS).await?;
    removal.labelled(&MACHINERY).await?;
    Ok(removal.count)
}

/// Does what its leader would, if no replica of `base` can.
pub async fn enforcement_if_base_is_down(target: &Target) -> Result<()> {
    let slices = target
        .list(("discovery.k8s.io/v1", "EndpointSlice"), Some(NAMESPACE), "kubernetes.io/service-name=base")
        .await?;
    let mut endpoints = slices.iter().flat_map(|slice| slice["endpoints"].as_array()).flatten();
    if endpoints.any(|endpoint| endpoint["conditions"]["ready"] == true) {
        return Ok(());
    }
    let mut removal = Removal { target, kept: None, needed: BTreeSet::new(), count: 0 };
    removal.named(&Vec::from_iter(HOOKS.into_iter().filter(|(feature, ..)| *feature == Feature::Policy))).await?;
    removal.unlabel_namespaces(false).await?;
    if removal.count > 0 {
        crate::output::note("base is down, so its webhooks and labels have been removed: nothing is enforced now.");
    }
    Ok(())
}

impl Removal<'_> {
    fn drops(&self, feature: Feature) -> bool {
        self.kept.is_none_or(|kept| !kept.features.has(feature))
    }

    async fn delete(&mut self, kind: Type, object: &Value) -> Result<()> {
        self.count += 1;
        self.target.delete(kind, object).await
    }

    async fn named(&mut self, objects: &[(Feature, Type, &str)]) -> Result<()> {
        for &(feature, kind, name) in objects {
            let object = if self.drops(feature) { self.target.get(kind, NAMESPACE, name).await? } else { None };
            if let Some(object) = object.filter(removal::is_own_hook)
                && self.is_own_kind(kind).await?
            {
                self.delete(kind, &object).await?;
            }
        }
        Ok(())
    }

    /// Whether it is one of Kubernetes' kinds, or an installation has defined it.
    async fn is_own_kind(&self, kind: Type) -> Result<bool> {
        let Some(served) = self.target.kind(kind).await? else { return Ok(false) };
        let name = format!("{}.{}", served.resource.plural, served.resource.group);
        Ok(!name.ends_with(".openshift.io")
            || self.target.get(super::target::CRD, "", &name).await?.is_some_and(|crd| removal::is_owned(&crd)))
    }

    async fn labelled(&mut self, kinds: &[Type]) -> Result<()> {
        for &kind in kinds {
            for object in self.target.owned(kind).await? {
                if !self.needed.contains(&[kind.1, meta(&object, "namespace"), meta(&object, "name")].map(String::from))
                {
                    self.delete(kind, &object).await?;
                }
            }
        }
        Ok(())
    }

    async fn unlabel_namespaces(&self, purge: bool) -> Result<()> {
        for namespace in self.target.list(NAMESPACES, None, "").await? {
            if let Some(patch) = removal::unlabelled(&namespace, purge) {
                self.target.merge(NAMESPACES, &namespace, &patch).await?;
            }
        }
        Ok(())
    }

    /// Nobody is left to act on them, and they would keep a namespace from being deleted.
    async fn release_finalizers(&self) -> Result<()> {
        for kind in [HOSTED_CLUSTERS, NODE_POOLS] {
            let objects =
                if self.is_own_kind(kind).await? { self.target.list(kind, None, "").await? } else { Vec::new() };
            for object in objects {
                let all = object["metadata"]["finalizers"].as_array().into_iter().flatten();
                let others = Vec::from_iter(all.filter(|finalizer| *finalizer != garboard_hosted::FINALIZER));
                self.target.merge(kind, &object, &json!({ "metadata": { "finalizers": others } })).await?;
            }
        }
        Ok(())
    }
}
