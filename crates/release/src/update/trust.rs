//! Whose signatures a cluster asks for, where they are kept, and what they have to say. The cryptography is elsewhere.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::config::ClusterVersionSpec;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Profile, Task, Work, digest};

/// Where a cluster keeps signatures, in ConfigMaps.
pub const SIGNATURE_NAMESPACE: &str = "openshift-config-managed";
/// The label of those ConfigMaps.
pub const SIGNATURE_LABEL: &str = "release.openshift.io/verification-signatures";

pub(crate) const MARK: &str = "release.openshift.io/verification-config-map";
const KEYRING: &str = "verifier-public-key-";
pub(crate) const STORE: &str = "store-";
const CLAIM_TYPE: &str = "atomic container signature";

/// What the running release says about the signatures of the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust {
    /// Armoured OpenPGP keyrings, by their keys in the ConfigMap. Each must have signed.
    pub keyrings: BTreeMap<String, String>,
    /// Where to look, after the cluster's own ConfigMaps.
    pub stores: Vec<Store>,
}

/// A web server or a folder that holds signatures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    /// Its root.
    pub url: String,
    /// The ConfigMap in `openshift-config` whose `ca.crt` has its CA.
    pub ca: Option<String>,
}

impl Trust {
    /// Read from manifests and never from the live ConfigMap, which whoever can edit could otherwise sign with.
    pub fn of(work: &Work, spec: &ClusterVersionSpec) -> Self {
        let is_marked = |task: &&Task| {
            let manifest = &task.manifest;
            manifest.id().group_kind() == ("", "ConfigMap")
                && manifest.annotation(MARK).is_some()
                && manifest.deletion().is_none()
        };
        let data = work
            .cluster
            .iter()
            .chain(&work.extra)
            .find(is_marked)
            .and_then(|it| it.manifest.body()["data"].as_object());
        let entries = |prefix: &'static str| {
            let entries = data.into_iter().flatten().filter(move |(key, _)| key.starts_with(prefix));
            entries.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().to_owned()))
        };
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let stores = match spec.extra.get("signatureStores").and_then(Value::as_array) {
            Some(stores) => stores
                .iter()
                .filter_map(|it| Some(Store { url: text(&it["url"])?, ca: text(&it["ca"]["name"]) }))
                .collect(),
            None => entries(STORE).map(|(_, url)| Store { url: url.trim().into(), ca: None }).collect(),
        };
        Self { keyrings: entries(KEYRING).collect(), stores }
    }
}

/// The ConfigMap by which a release asks that the next be signed with each of `keyrings`.
pub(crate) fn verification_map(keyrings: &[String], stores: &[String]) -> Value {
    let numbered = |prefix: &'static str, texts: &[String]| {
        Vec::from_iter(texts.iter().zip(1..).map(|(text, number)| (format!("{prefix}{number}"), json!(text))))
    };
    let data = Value::from_iter([numbered(KEYRING, keyrings), numbered(STORE, stores)].concat());
    let profiles = Profile::ALL.map(|profile| (profile.annotation(), "true"));
    let annotations = Value::from_iter(profiles.into_iter().chain([(MARK.into(), "")]));
    let metadata =
        json!({"name": "release-verification", "namespace": SIGNATURE_NAMESPACE, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

impl Store {
    /// Where under a store's root the signature `number` of `digest` is. They count from 1.
    pub fn path(digest: &str, number: usize) -> String {
        format!("{}/signature-{number}", digest.replace(':', "="))
    }
}

/// The signatures of `digest` in a ConfigMap.
pub fn signatures_in<'a>(map: &'a ConfigMap, digest: &str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let prefix = digest.replace(':', "-");
    map.binary_data.iter().flatten().filter(move |(key, _)| key.starts_with(&prefix)).map(|(_, bytes)| &*bytes.0)
}

/// The ConfigMap that gives a cluster one signature of `digest`. Each `signer` has its own, so none replaces another's.
pub fn signature_map(digest: &str, signer: &str, signature: &[u8]) -> Value {
    let key = digest.replace(':', "-");
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {
            "name": format!("{key}-{}", digest::short(&json!(signer))),
            "namespace": SIGNATURE_NAMESPACE, "labels": {SIGNATURE_LABEL: ""},
        },
        "binaryData": {format!("{key}-1"): STANDARD.encode(signature)},
    })
}

/// What a signature says: that an image has this digest.
#[derive(Debug, Serialize, Deserialize)]
pub struct Claim {
    critical: Critical,
    #[serde(default)]
    optional: Value,
}

/// A reader that does not understand all of this must refuse it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Critical {
    identity: Identity,
    image: Content,
    r#type: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Identity {
    docker_reference: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Content {
    docker_manifest_digest: String,
}

impl Claim {
    /// The bytes to sign for the image `name` with `digest`.
    pub fn bytes(name: &str, digest: &str) -> Vec<u8> {
        let (identity, image) =
            (Identity { docker_reference: name.into() }, Content { docker_manifest_digest: digest.into() });
        let critical = Critical { identity, image, r#type: CLAIM_TYPE.into() };
        json!(Self { critical, optional: json!({"creator": format!("garboard {}", crate::VERSION)}) })
            .to_string()
            .into()
    }

    /// Whether signed `bytes` vouch for `digest`. The name is not compared, since mirrors change it.
    pub fn check(bytes: &[u8], digest: &str) -> Result<(), String> {
        let claim = serde_json::from_slice::<Self>(bytes).ok().filter(|claim| claim.critical.r#type == CLAIM_TYPE);
        match claim.ok_or("what is signed is not an image's digest")?.critical.image.docker_manifest_digest {
            signed if signed == digest => Ok(()),
            signed => Err(format!("the signature is for another digest, {signed}")),
        }
    }
}
