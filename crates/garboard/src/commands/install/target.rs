//! The cluster that `install` and `uninstall` work on.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use garboard_cluster::{ApiError, Client, Kind, Management, Objects};
use garboard_install::removal::{Type, is_owned};
use garboard_install::{Installation, LABEL};
use garboard_policy::enforcement::CONFIG_MAP;
use garboard_release::NAMESPACE;
use kube::core::GroupVersionKind;
use serde_json::Value;

use crate::BadInput;
use crate::place::AnyCluster;

pub const CRD: Type = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const NAMESPACES: Type = ("v1", "Namespace");

pub struct Target {
    pub client: Client,
    pub objects: Objects,
    /// The API server's `gitVersion`.
    pub version: String,
}

pub fn failed(error: ApiError) -> anyhow::Error {
    let advice = if matches!(error.code(), Some(401 | 403)) { "log in as a cluster admin" } else { "run this again" };
    anyhow!("the cluster does not let this go on: {error}; {advice}")
}

/// A field of an object's metadata.
pub fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

impl Target {
    pub async fn connect(cluster: &AnyCluster) -> Result<Self> {
        let connection = Management::connect_to_context(&cluster.kubeconfigs()?, cluster.context.clone()).await;
        let client = connection.map_err(BadInput::because)?.client();
        let version = client.apiserver_version().await.map_err(ApiError::from);
        let version = version.map_err(|error| anyhow!("cannot reach the cluster: {error}; check the kubeconfig"))?;
        Ok(Self { objects: Objects::new(client.clone()), client, version: version.git_version })
    }

    pub async fn installation(&self) -> Result<Option<Installation>> {
        let Some(map) = self.get(("v1", "ConfigMap"), NAMESPACE, CONFIG_MAP).await? else { return Ok(None) };
        let read = Installation::read(&serde_json::from_value(map["data"].clone()).unwrap_or_default());
        Ok(Some(read.map_err(|cause| BadInput(format!("cannot use ConfigMap {NAMESPACE}/{CONFIG_MAP}: {cause}")))?))
    }

    /// Nothing if it is not served.
    pub async fn kind(&self, (api_version, kind): (&str, &str)) -> Result<Option<Arc<Kind>>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        self.objects.discover(&GroupVersionKind::gvk(group, version, kind)).await.map_err(failed)
    }

    /// `namespace` is ignored for a kind that has none.
    pub async fn get(&self, kind: (&str, &str), namespace: &str, name: &str) -> Result<Option<Value>> {
        let Some(kind) = self.kind(kind).await? else { return Ok(None) };
        self.objects.get(&kind.locate(namespace, name)).await.map_err(failed)
    }

    /// Those with `labels`, in one namespace or else in all.
    pub async fn list(&self, kind: (&str, &str), namespace: Option<&str>, labels: &str) -> Result<Vec<Value>> {
        let Some(kind) = self.kind(kind).await? else { return Ok(Vec::new()) };
        let at = namespace.map_or_else(|| kind.everywhere(), |namespace| kind.locate(namespace, ""));
        self.objects.list(&at, labels).await.map_err(failed)
    }

    /// Those that an installation has made.
    pub async fn owned(&self, kind: Type) -> Result<Vec<Value>> {
        Ok(self.list(kind, None, LABEL).await?.into_iter().filter(is_owned).collect())
    }

    pub async fn delete(&self, kind: (&str, &str), object: &Value) -> Result<()> {
        let Some(kind) = self.kind(kind).await? else { return Ok(()) };
        let at = kind.locate(meta(object, "namespace"), meta(object, "name"));
        match self.objects.delete(&at, &object["metadata"]["uid"]).await {
            // It has been made anew, or is on its way out.
            Err(error) if error.is_conflict() => Ok(()),
            outcome => outcome.map_err(failed),
        }
    }

    pub async fn merge(&self, kind: (&str, &str), object: &Value, patch: &Value) -> Result<()> {
        let Some(kind) = self.kind(kind).await? else { return Ok(()) };
        match self.objects.merge(&kind.locate(meta(object, "namespace"), meta(object, "name")), patch).await {
            Err(error) if !error.is_not_found() => Err(failed(error)),
            _ => Ok(()),
        }
    }
}
