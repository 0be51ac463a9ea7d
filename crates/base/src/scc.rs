//! SCC admission: the caches that it decides from, and its webhook configurations.

mod handlers;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use garboard_api::security::SecurityContextConstraints;
use garboard_cluster::cache::{Cache, Change, Key, changes};
use garboard_cluster::watch::{Config, values};
use garboard_cluster::{Client, keep, rbac};
use garboard_policy::namespace::NO_SCCS;
use garboard_policy::rbac::{Action, Rbac};
use garboard_policy::scc::Constraints;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::Api;
use kube::core::DeserializeGuard;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::namespaces::Namespaces;
use crate::webhook::audit::Auditor;
use crate::webhook::hooks::{Hook, Wiring, probe, rule};

pub(crate) const CONTROLLER: &str = "scc-admission";

/// Mutating webhooks run in the order of their configurations' names, and upstream's SCCs come before all of them.
const CONFIGURATION: &str = "0000-garboard-scc";
const MUTATE: &str = "/scc/mutate";
const VALIDATE: &str = "/scc/validate";
const AUDIT: &str = "/scc/audit";

#[derive(Default)]
pub(crate) struct Sccs {
    objects: BTreeMap<Key, SecurityContextConstraints>,
    pub constraints: Constraints,
}

pub(crate) struct Admission {
    client: Client,
    namespaces: Arc<Namespaces>,
    auditor: Arc<Auditor>,
    /// Whether pods ran here before there were SCCs.
    is_installed: bool,
    pub sccs: Cache<Sccs>,
    pub rbac: Cache<Rbac>,
}

impl Admission {
    pub(crate) fn new(
        client: Client,
        namespaces: Arc<Namespaces>,
        auditor: Arc<Auditor>,
        is_installed: bool,
    ) -> Arc<Self> {
        Arc::new(Self { client, namespaces, auditor, is_installed, sccs: Cache::new(1), rbac: rbac::cache() })
    }

    /// Keeps the caches current, for ever.
    pub(crate) async fn follow(&self) {
        let readable = |guarded: DeserializeGuard<SecurityContextConstraints>| {
            let mut scc =
                guarded.0.inspect_err(|error| tracing::warn!("an SCC is unreadable, and not used: {error}")).ok()?;
            scc.metadata.managed_fields = None;
            Some(scc)
        };
        let apply = |change: Change<_>, sccs: &mut Sccs| {
            let has_changed = change.apply(&mut sccs.objects);
            sccs.constraints = Constraints::new(sccs.objects.values().cloned());
            has_changed
        };
        tokio::join!(
            self.sccs.feed(|| changes(Api::all(self.client.clone()), Config::default(), readable), apply),
            rbac::follow(&self.rbac, &self.client, Action::USE_SCC),
        );
    }

    pub(crate) async fn synced(&self) {
        tokio::join!(self.sccs.synced(), self.rbac.synced());
    }
}

/// Keeps both webhook configurations, for ever. `in_force` says for each whether it is.
pub(crate) async fn keep_configurations(
    client: &Client,
    wiring: &watch::Sender<Option<Wiring>>,
    in_force: &watch::Sender<[bool; 2]>,
) {
    let note = |index: usize| move |_: &Value, _: &Value| in_force.send_modify(|in_force| in_force[index] = true);
    let mutating = values(wiring.subscribe()).map(|wiring| {
        let entries = hook(MUTATE, Vec::new()).enforcing(&wiring).into_iter().chain(probe(&wiring, "mutating"));
        let entries = entries.map(|mut entry| {
            // Another webhook may add a container, which needs its defaults too.
            entry["reinvocationPolicy"] = "IfNeeded".into();
            entry
        });
        json!({ "webhooks": Value::from_iter(entries) })
    });
    let validating = values(wiring.subscribe()).map(|wiring| {
        let connections = rule(&["CONNECT"], "", &["pods/attach", "pods/exec"]);
        let rules = vec![rule(&["CREATE"], "", &["pods"])];
        let audit =
            Hook { name: "audit.scc.garboard.internal", rules, has_side_effects: true, ..hook(AUDIT, Vec::new()) };
        let entries = [
            hook(VALIDATE, vec![connections]).enforcing(&wiring),
            audit.auditing(&wiring),
            probe(&wiring, "validating"),
        ];
        json!({ "webhooks": Value::from_iter(entries.into_iter().flatten()) })
    });
    tokio::join!(
        keep::<MutatingWebhookConfiguration>(client, CONFIGURATION, mutating, note(0)),
        keep::<ValidatingWebhookConfiguration>(client, CONFIGURATION, validating, note(1)),
    );
}

fn hook(path: &'static str, mut rules: Vec<Value>) -> Hook {
    rules.insert(0, rule(&["CREATE", "UPDATE"], "", &["pods", "pods/ephemeralcontainers"]));
    Hook { name: "scc.garboard.internal", path, rules, exemption: Some(NO_SCCS), has_side_effects: false }
}
