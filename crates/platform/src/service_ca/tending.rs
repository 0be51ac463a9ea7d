//! Reads one object, and gives it what it asks for.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_cluster::{Location, Objects};
use garboard_pki::{Key, Term};
use garboard_policy::service_ca::{self, EVERYWHERE, TRUSTED_LABEL, annotated, annotation, wants_bundle};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde_json::{Value, json};

use super::authority::{Error, Signer, decoded, locate};
use super::{Board, Item, LABEL, Subject};

const TERM: Term =
    Term { validity: SignedDuration::from_hours(2 * 365 * 24), margin: SignedDuration::from_hours(90 * 24) };

pub(super) struct Tending<'a> {
    pub objects: &'a Objects,
    pub signer: &'a Signer,
    pub trusted: &'a str,
    pub board: &'a Board,
}

fn annotations(object: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(object["metadata"]["annotations"].clone()).unwrap_or_default()
}

fn version(object: &Value) -> Option<String> {
    object["metadata"]["resourceVersion"].as_str().map(String::from)
}

impl Tending<'_> {
    /// Returns the object's new version, if it has written one.
    pub async fn tend(&self, (subject, key @ (namespace, name)): &Item) -> Result<Option<String>, Error> {
        let at = match subject {
            Subject::Service => return self.certify(namespace, name).await.map(|()| None),
            Subject::Mutating => locate::<MutatingWebhookConfiguration>("", name),
            Subject::Validating => locate::<ValidatingWebhookConfiguration>("", name),
            Subject::ApiService => locate::<APIService>("", name),
            Subject::Crd => locate::<CustomResourceDefinition>("", name),
            _ => locate::<ConfigMap>(namespace, name),
        };
        if *subject == Subject::ConfigMap && name == EVERYWHERE && !self.board.has(*subject, key) {
            return self.publish(&at, namespace).await;
        }
        let Some(live) = self.objects.get(&at).await? else { return Ok(None) };
        let (mut wanted, asks) = (live.clone(), wants_bundle(&annotations(&live)));
        match subject {
            Subject::ConfigMap if asks || name == EVERYWHERE => {
                service_ca::inject_into_map(&mut wanted, &self.signer.bundle)
            }
            Subject::ConfigMap if live["metadata"]["labels"][TRUSTED_LABEL] == "true" => {
                wanted["data"]["ca-bundle.crt"] = self.trusted.into()
            }
            Subject::ConfigMap => {}
            _ if asks => service_ca::inject(&mut wanted, &STANDARD.encode(&self.signer.bundle)),
            _ => {}
        }
        Ok(if wanted == live { None } else { version(&self.objects.replace(&at, &wanted).await?) })
    }

    async fn publish(&self, at: &Location, namespace: &str) -> Result<Option<String>, Error> {
        if !self.board.has(Subject::Namespace, &(String::new(), namespace.into())) {
            return Ok(None);
        }
        let mut map = json!({ "metadata": { "name": EVERYWHERE, "annotations": { "service.beta.openshift.io/inject-cabundle": "true" } } });
        service_ca::inject_into_map(&mut map, &self.signer.bundle);
        Ok(version(&self.objects.create(at, &map).await?))
    }

    async fn certify(&self, namespace: &str, name: &str) -> Result<(), Error> {
        let at = locate::<Service>(namespace, name);
        let service =
            self.objects.get(&at).await?.filter(|it| it["metadata"]["deletionTimestamp"].is_null()).unwrap_or_default();
        let said = annotations(&service);
        let Some(secret) = annotation(&said, "serving-cert-secret-name") else { return Ok(()) };
        let outcome = self.keep_secret(&service, &locate::<Secret>(namespace, secret), secret).await;
        let fault = outcome.as_ref().err().filter(|error| !error.is_lost_race()).map(ToString::to_string);
        let signer =
            if outcome.is_ok() { Some(self.signer.name.as_str()) } else { annotation(&said, "serving-cert-signed-by") };
        let news = [("serving-cert-signed-by", signer), ("serving-cert-generation-error", fault.as_deref())];
        if news.iter().any(|(key, value)| annotation(&said, key) != *value) {
            let annotations = Value::from_iter(news.iter().flat_map(|(key, value)| annotated(key, &json!(value))));
            self.objects.merge(&at, &json!({ "metadata": { "annotations": annotations } })).await?;
        }
        outcome
    }

    async fn keep_secret(&self, service: &Value, at: &Location, name: &str) -> Result<(), Error> {
        let (metadata, stored, now) = (&service["metadata"], self.objects.get(at).await?, Timestamp::now());
        let mut secret =
            stored.clone().unwrap_or_else(|| json!({ "metadata": { "name": name }, "type": "kubernetes.io/tls" }));
        if stored.is_some() && annotation(&annotations(&secret), "originating-service-uid") != metadata["uid"].as_str()
        {
            return Err(Error::Taken(format!(
                "secret {name} does not have corresponding service UID {}; delete it, or name another",
                metadata["uid"]
            )));
        }
        let hosts = service_ca::hosts(service);
        let subject = garboard_pki::Subject { name: hosts[0].clone(), hosts, ..Default::default() };
        let issue =
            |key: &Key, existing: &str| self.signer.authority.keep_certified(&subject, key, existing, TERM, now);
        let chain = decoded(&secret, "tls.crt");
        if issue(&Key::read_or_generate(&decoded(&secret, "tls.key"))?, &chain)? == chain {
            return Ok(());
        }
        let key = Key::read_or_generate("")?;
        secret["stringData"] = json!({ "tls.crt": issue(&key, "")? + &self.signer.endorsement, "tls.key": key.pem() });
        let expiry = json!(now.checked_add(TERM.validity).unwrap_or(now).strftime("%FT%TZ").to_string());
        for (key, value) in [
            ("originating-service-uid", &metadata["uid"]),
            ("originating-service-name", &metadata["name"]),
            ("expiry", &expiry),
        ] {
            annotated(key, value).into_iter().for_each(|(key, value)| secret["metadata"]["annotations"][key] = value);
        }
        secret["metadata"]["labels"][LABEL] = "true".into();
        if stored.is_some() {
            self.objects.replace(at, &secret).await
        } else {
            // Changing a stored Secret's owners takes the right to delete it.
            secret["metadata"]["ownerReferences"] =
                json!([{ "apiVersion": "v1", "kind": "Service", "name": metadata["name"], "uid": metadata["uid"] }]);
            self.objects.create(at, &secret).await
        }?;
        Ok(())
    }
}
