//! The certificate authorities that the controllers trust.

use std::collections::BTreeSet;

use garboard_api::config::Proxy;
use garboard_release::ObjectId;
use serde_json::Value;

use crate::object::Object;
use crate::{Fault, Provider, Snapshot, config};

pub(crate) const CONFIG_MAP: &str = "ccm-trusted-ca";
pub(crate) const KEY: &str = "ca-bundle.crt";

/// Where the installer puts `additionalTrustBundle` beside a cloud config.
const CLOUD_KEY: &str = "ca-bundle.pem";
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

pub(crate) fn source(proxy: &Proxy) -> Option<ObjectId> {
    config::users_config_map(&proxy.spec.trusted_ca.as_ref()?.name)
}

/// The cloud config's authorities, the proxy's and the system's, each once.
pub(crate) fn config_map(provider: &Provider, snapshot: &Snapshot) -> Result<Object, Fault> {
    let users = |id: &ObjectId, map: &Value, key: &str| {
        let cause =
            || format!("key {key:?} holds no certificates, or one that is cut short; put whole ones there, in PEM");
        map["data"][key].as_str().and_then(certificates).ok_or_else(|| Fault::Config(id.clone(), cause()))
    };
    let mut all = Vec::new();
    let has_bundle = |map: &Value| map["data"][CLOUD_KEY].as_str().is_some_and(|text| !text.trim().is_empty());
    if let Some((id, map)) = config::source(provider, snapshot).filter(|(_, map)| has_bundle(map)) {
        all.extend(users(id, map, CLOUD_KEY)?);
    }
    if let Some(id) = source(&snapshot.proxy) {
        let absent =
            || Fault::Config(id.clone(), "it does not exist; create it, or correct Proxy's spec.trustedCA".into());
        all.extend(users(&id, snapshot.live.get(&id).ok_or_else(absent)?, KEY)?);
    }
    all.extend(certificates(&snapshot.system_roots).unwrap_or_default());
    let mut seen = BTreeSet::new();
    let bundle = all.iter().filter(|certificate| seen.insert(*certificate)).map(String::as_str).collect();
    Ok(Object::config_map(CONFIG_MAP, &[(KEY.into(), bundle)].into(), &Value::Null))
}

/// At least one certificate, and nothing else of the text: people paste private keys along with them.
fn certificates(text: &str) -> Option<Vec<String>> {
    let certificate = |rest: &str| {
        let (body, _) = rest.split_once(END).filter(|(body, _)| !body.contains("-----"))?;
        Some([BEGIN].into_iter().chain(body.split_whitespace()).chain([END]).flat_map(|line| [line, "\n"]).collect())
    };
    text.split(BEGIN).skip(1).map(certificate).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}
