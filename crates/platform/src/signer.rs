//! Answers nodes' requests for IPsec certificates.
//!
//! Its one watch is of those requests. They are rare, so all else is read afresh for each.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use garboard_cluster::cache::changes;
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::tunnel::signing::{self, AUTHORITY, BUNDLE, NAMESPACE, Refusal, SIGNER};
use garboard_pki::{Authority, Key};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest as Request;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
const PATIENCE: Duration = Duration::from_secs(20);
const KEY: &str = "tls.key";
const CERTIFICATE: &str = "tls.crt";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Keys(#[from] garboard_pki::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

/// Runs for ever.
pub(crate) async fn run(client: &Client) {
    let only_ours = Config::default().fields(&format!("spec.signerName={SIGNER}"));
    let mut changes = changes(Api::all(client.clone()), only_ours, |it: Request| signing::is_open(&it).then_some(it));
    let (mut open, mut retry) = (BTreeMap::new(), RETRY);
    loop {
        tokio::select! {
            Some(change) = changes.next() => drop(change.apply(&mut open)),
            () = sleep(retry.fail()), if !open.is_empty() => {}
            else => return,
        }
        while let Some(Some(change)) = changes.next().now_or_never() {
            change.apply(&mut open);
        }
        for (key, request) in std::mem::take(&mut open) {
            let outcome = timeout(PATIENCE, answer(client, &request)).await;
            if let Err(error) = outcome.unwrap_or_else(|late| Err(Error::Api(late.into()))) {
                if !matches!(&error, Error::Api(error) if error.is_conflict()) {
                    tracing::warn!("cannot answer the certificate signing request {}: {error}", request.name_any());
                }
                open.insert(key, request);
            }
        }
        if open.is_empty() {
            retry.reset();
        }
    }
}

/// Takes one step. An approval comes back through the watch, and is then signed.
async fn answer(client: &Client, request: &Request) -> Result<(), Error> {
    let (requests, name, plain) = (Api::<Request>::all(client.clone()), request.name_any(), PatchParams::default());
    let node_exists = match signing::requester(&request.spec) {
        Some(node) => Api::<Node>::all(client.clone()).get_metadata_opt(node).await?.is_some(),
        None => false,
    };
    let refusal = match signing::judge(&request.spec, node_exists) {
        Ok(_) if !signing::has_condition(request, "Approved") => {
            let approval = with_condition(request, "Approved", "AutoApproved", "A node asks for its own name");
            return Ok(requests.patch_approval(&name, &plain, &approval).await.map(drop)?);
        }
        Ok(grant) => {
            let now = Timestamp::now();
            match authority(client, now).await?.certify_peer(&grant.node, &grant.public_key, grant.life, now) {
                Ok(certificate) => {
                    let signed = change(request, "status", json!({ "certificate": ByteString(certificate.into()) }));
                    requests.patch_status(&name, &plain, &signed).await?;
                    tracing::info!("signed {name}, the IPsec certificate of {}", grant.node);
                    return Ok(());
                }
                Err(garboard_pki::Error::Generate(_)) => Refusal::Unreadable,
                Err(error) => return Err(error.into()),
            }
        }
        Err(refusal) => refusal,
    };
    let failure = with_condition(request, "Failed", refusal.reason(), &refusal.to_string());
    requests.patch_status(&name, &plain, &failure).await?;
    tracing::warn!("refused {name}: {refusal}");
    Ok(())
}

/// Makes or renews the authority if need be. Nodes can read its certificate before anything is signed with it.
async fn authority(client: &Client, now: Timestamp) -> Result<Authority, Error> {
    let (secrets, plain) = (Api::<Secret>::namespaced(client.clone(), NAMESPACE), PatchParams::default());
    let secret = secrets.get(AUTHORITY).await?;
    let [stored_key, stored_certificate] = [KEY, CERTIFICATE].map(|name| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(name));
        bytes.map(|bytes| String::from_utf8_lossy(&bytes.0)).unwrap_or_default()
    });
    let key = Key::read_or_generate(&stored_key)?;
    let (key_pem, authority) = (key.pem(), Authority::new("ipsec-signer", key, &stored_certificate, now)?);
    if authority.certificate != stored_certificate {
        let pair = json!({ KEY: key_pem, CERTIFICATE: authority.certificate });
        secrets.patch(AUTHORITY, &plain, &change(&secret, "stringData", pair)).await?;
    }

    let maps = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE);
    let map = maps.get(AUTHORITY).await?;
    let published = map.data.as_ref().and_then(|data| data.get(BUNDLE)).map_or("", String::as_str);
    let bundle = authority.bundle(published, now);
    if bundle != published {
        maps.patch(AUTHORITY, &plain, &change(&map, "data", json!({ BUNDLE: bundle }))).await?;
    }
    Ok(authority)
}

/// It fails if `object` has been changed since it was read.
fn change(object: &impl ResourceExt, field: &str, value: Value) -> Patch<Value> {
    Patch::Merge(json!({ "metadata": { "resourceVersion": object.resource_version() }, field: value }))
}

fn with_condition(request: &Request, type_: &str, reason: &str, message: &str) -> Patch<Value> {
    let present = request.status.iter().flat_map(|status| status.conditions.iter().flatten()).map(|it| json!(it));
    let added = json!({ "type": type_, "status": "True", "reason": reason, "message": message });
    change(request, "status", json!({ "conditions": Vec::from_iter(present.chain([added])) }))
}
