//! The service CA's key, and its rotation.
//!
//! The old authority endorses the new one, and stays in the bundle. So old bundles trust new certificates, new bundles
//! trust old ones, and nothing has to change in step.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::config::Proxy;
use garboard_cluster::{ApiError, Kind, Location, Objects};
use garboard_pki::{Authority, Key};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Resource;
use kube::core::ApiResource;
use serde_json::{Value, json};

pub(super) const NAMESPACE: &str = "openshift-service-ca";
const SECRET: &str = "signing-key";
/// Each new value rotates the key once.
const ROTATE: &str = "service-ca.garboard.internal/rotate";
const ROTATED: &str = "service-ca.garboard.internal/rotated";
const NAME: &str = "service-ca.garboard.internal/signer";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Keys(#[from] garboard_pki::Error),
    #[error("{0}")]
    Taken(String),
}

impl Error {
    pub fn is_lost_race(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_conflict())
    }
}

/// `namespace` is empty for a kind that has none.
pub(super) fn locate<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Location {
    Kind { resource: ApiResource::erase::<K>(&()), namespaced: !namespace.is_empty() }.locate(namespace, name)
}

pub(super) fn decoded(secret: &Value, key: &str) -> String {
    let bytes = STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) struct Signer {
    pub name: String,
    pub authority: Authority,
    /// The former authority's endorsement, which goes with every certificate.
    pub endorsement: String,
    pub bundle: String,
}

impl Signer {
    pub async fn ensure(objects: &Objects) -> Result<Self, Error> {
        let (at, now) = (locate::<Secret>(NAMESPACE, SECRET), Timestamp::now());
        let stored = objects.get(&at).await?;
        let mut secret =
            stored.clone().unwrap_or_else(|| json!({ "metadata": { "name": SECRET }, "type": "kubernetes.io/tls" }));
        let [certificate, key, endorsement, bundle] =
            ["tls.crt", "tls.key", "intermediate-ca.crt", "ca-bundle.crt"].map(|key| decoded(&secret, key));
        let annotations = secret["metadata"]["annotations"].clone();
        let name = annotations[NAME].as_str().unwrap_or("service-signer").to_owned();
        // In the last fifth of its life, this gives another certificate for the same name and key.
        let authority = Authority::new(&name, Key::read_or_generate(&key)?, &certificate, now)?;
        if authority.certificate == certificate && annotations[ROTATE] == annotations[ROTATED] {
            return Ok(Self { bundle: authority.bundle(&bundle, now), name, authority, endorsement });
        }
        let (name, key) = (format!("service-signer@{}", now.as_millisecond()), Key::read_or_generate("")?);
        let endorsement = if certificate.is_empty() { String::new() } else { authority.endorse(&name, &key, now)? };
        let (pem, authority) = (key.pem(), Authority::new(&name, key, "", now)?);
        let bundle = authority.bundle(&bundle, now);
        secret["stringData"] = json!({ "tls.crt": authority.certificate, "tls.key": pem, "intermediate-ca.crt": endorsement, "ca-bundle.crt": bundle });
        secret["metadata"]["labels"][super::LABEL] = "true".into();
        secret["metadata"]["annotations"][NAME] = name.as_str().into();
        if let Some(reason) = annotations.get(ROTATE) {
            secret["metadata"]["annotations"][ROTATED] = reason.clone();
        } else if let Some(all) = secret["metadata"]["annotations"].as_object_mut() {
            all.remove(ROTATED);
        }
        if stored.is_some() { objects.replace(&at, &secret).await } else { objects.create(&at, &secret).await }?;
        tracing::info!("the service CA now signs as {name}");
        Ok(Self { name, authority, endorsement, bundle })
    }
}

/// The system's authorities, and those that Proxy names.
pub(super) async fn trusted(objects: &Objects) -> Result<String, Error> {
    let proxy = objects.get(&locate::<Proxy>("", "cluster")).await?.unwrap_or_default();
    let own = match proxy["spec"]["trustedCA"]["name"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => objects.get(&locate::<ConfigMap>(crate::pulls::NAMESPACE, name)).await?.unwrap_or_default(),
        None => Value::Null,
    };
    let own = own["data"]["ca-bundle.crt"].as_str().map(|bundle| format!("{}\n", bundle.trim_end()));
    Ok(own.unwrap_or_default() + &crate::system_roots())
}
