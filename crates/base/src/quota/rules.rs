//! The webhook configuration, which names only what some quota counts, and the proof that it is in force.
//!
//! The API server takes up a configuration some time after storing it. So the configuration has a second hook, named
//! after the rules of the first, which refuses this controller's dry runs: that name in a refusal is the proof.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use futures::StreamExt;
use garboard_cluster::watch::{pairs, values};
use garboard_cluster::{Backoff, Client};
use garboard_policy::quota::{Action, Rule};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration as Configuration;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::{CONTROLLER, Quotas, ask, store};
use crate::webhook::hooks::{Hook, PROBE_PATH, Wiring, rule};

pub(super) const PATH: &str = "/quota";
pub(super) const AUDIT_PATH: &str = "/quota/audit";
const CONFIGURATION: &str = "garboard-quota";
const RETRY: Backoff = Backoff::new(Duration::from_millis(5), Duration::from_secs(1));

pub(super) type Rules = BTreeSet<Rule>;

/// Keeps the configuration as `wanted`, for ever. While it has and needs no rules, it is not even watched.
pub(super) async fn keep(
    client: &Client,
    wiring: &watch::Sender<Option<Wiring>>,
    mut wanted: watch::Receiver<Option<Rules>>,
) {
    let live = ask(Api::<Configuration>::all(client.clone()).get_opt(CONFIGURATION)).await;
    let mut is_empty = live.is_ok_and(|live| live.and_then(|live| live.webhooks).is_none());
    loop {
        if is_empty {
            drop(wanted.wait_for(|rules| rules.as_ref().is_some_and(|rules| !rules.is_empty())).await);
        }
        let emptied = Notify::new();
        let kept = |fields: &Value, _: &Value| {
            if fields["webhooks"] == json!([]) {
                emptied.notify_one();
            }
        };
        let latest = pairs(values(wanted.clone()), values(wiring.subscribe()));
        let fields = latest.map(|(rules, wiring)| json!({ "webhooks": hooks(&rules, &wiring) }));
        tokio::select! {
            () = garboard_cluster::keep::<Configuration>(client, CONFIGURATION, fields, kept) => return,
            () = emptied.notified() => is_empty = true,
        }
    }
}

fn hooks(rules: &Rules, wiring: &Wiring) -> Vec<Value> {
    if rules.is_empty() {
        return Vec::new();
    }
    let counted = Vec::from_iter(rules.iter().map(spell_out));
    let hook = |name, path| Hook { name, path, rules: counted.clone(), exemption: None, has_side_effects: true };
    let mut own_status = rule(&["UPDATE"], "quota.openshift.io", &["clusterresourcequotas/status"]);
    own_status["scope"] = "Cluster".into();
    let mut probe =
        Hook { rules: vec![own_status], has_side_effects: false, ..hook("", PROBE_PATH) }.entry(wiring, Vec::new());
    probe["name"] = probe_name(rules).into();
    let is_probe = format!("request.dryRun && request.userInfo.username == 'system:garboard:{CONTROLLER}'");
    probe["matchConditions"] = json!([{ "name": "is-probe", "expression": is_probe }]);
    let enforcing = hook("quota.garboard.internal", PATH).enforcing(wiring);
    enforcing
        .into_iter()
        .chain(hook("audit.quota.garboard.internal", AUDIT_PATH).auditing(wiring))
        .chain([probe])
        .collect()
}

fn spell_out(Rule { kind, action }: &Rule) -> Value {
    let (group, resource) = kind.parts();
    match action {
        Action::Create => rule(&["CREATE"], group, &[resource]),
        Action::Update => rule(&["UPDATE"], group, &[resource]),
        Action::Resize => rule(&["UPDATE"], group, &[&format!("{resource}/resize")]),
    }
}

fn probe_name(rules: &Rules) -> String {
    let mut hasher = DefaultHasher::new();
    rules.hash(&mut hasher);
    format!("{:016x}.probe.quota.garboard.internal", hasher.finish())
}

/// Returns once the API server has shown that it enforces exactly these rules, of which there must be some.
pub(super) async fn await_in_force(quotas: &Quotas, rules: Rules) {
    let (name, api, mut retry) = (probe_name(&rules), store::api(&quotas.client), RETRY);
    let (dry_run, nothing) = (PatchParams::default().dry_run(), Patch::Merge(json!({})));
    for attempt in 0usize.. {
        // Each quota in turn, in case one has a status that the API server would not accept again.
        let subject = {
            let cache = quotas.cache.read();
            cache.all().nth(attempt % cache.all().len().max(1)).map(|quota| quota.name.clone())
        };
        if let Some(subject) = subject
            && let Err(error) = ask(api.patch_status(&subject, &dry_run, &nothing)).await
            && error.code() == Some(403)
            && error.to_string().contains(&name)
        {
            return;
        }
        if attempt == 20 {
            tracing::warn!("the API server has yet to call the webhook {CONFIGURATION}, so quotas are not counted");
        }
        tokio::time::sleep(retry.fail()).await;
    }
}
