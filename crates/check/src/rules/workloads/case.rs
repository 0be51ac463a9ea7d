//! One pod template before SCC admission, and what to say if it is refused.

use std::sync::LazyLock;

use garboard_policy::namespace::{Namespace, UID_RANGE};
use garboard_policy::rbac::{Names, User};
use garboard_policy::scc::{Constraints, Operation, REQUIRED_SCC, Refusal, Request};
use serde_json::{Value, json};

use super::remedy::Remedy;
use super::{allocated, deployment};
use crate::examination::Examination;
use crate::field::{self, Path, items, text};
use crate::template::{self, Maker};
use crate::{Finding, Rule, Severity, kinds, words};

/// The SCC that a fix aims for, since everybody may use it.
const TARGET: &str = "restricted-v2";

/// One template on its way to being a pod.
pub struct Case<'a> {
    pub maker: &'a Maker<'a>,
    pub template: &'a Value,
    pub namespace: &'a Namespace,
    pub mounts_token: bool,
    pub requester: User,
    pub account: User,
    /// The SCCs that RBAC gives to each of those two.
    pub usable: [Names; 2],
}

impl Case<'_> {
    /// The pod as it would reach SCC admission.
    fn pod(&self, template: &Value) -> Value {
        let mut pod = template.clone();
        let claims = items(&self.maker.body["spec"]["volumeClaimTemplates"]).iter();
        let claims = claims.map(|claim| json!({"name": text(&claim["metadata"]["name"]), "persistentVolumeClaim": {}}));
        let is_mounted = template["spec"]["automountServiceAccountToken"].as_bool().unwrap_or(self.mounts_token);
        let added = Vec::from_iter(claims.chain(is_mounted.then(|| TOKEN_VOLUME.clone())));
        let volumes =
            pod.get_mut("spec").and_then(Value::as_object_mut).map(|spec| spec.entry("volumes").or_insert(json!([])));
        if let Some(Value::Array(volumes)) = volumes {
            volumes.extend(added);
        }
        pod
    }

    fn ask<T>(&self, template: &Value, namespace: &Namespace, question: impl FnOnce(&Request) -> T) -> T {
        let may_use = |user: &User, scc: &str| self.usable[usize::from(*user == self.account)].contains(scc);
        let (pod, requester, service_account) = (&self.pod(template), &self.requester, &self.account);
        question(&Request {
            pod,
            operation: Operation::Create,
            namespace,
            requester,
            service_account,
            may_use: &may_use,
        })
    }

    pub fn admit(
        &self,
        constraints: &Constraints,
        template: &Value,
        namespace: &Namespace,
    ) -> Result<Option<String>, Refusal> {
        self.ask(template, namespace, |request| constraints.admit(request).map(|admission| admission.scc))
    }

    /// What the input lacks, if that may be the only reason for a refusal.
    pub fn doubt(&self, examination: &Examination, refusal: &Refusal) -> Option<String> {
        let (inventory, Maker { object, body, .. }) = (examination.inventory, self.maker);
        if refusal.unusable_admitters.is_empty() && self.template.to_string().contains("\"${") {
            return Some("it has a Template's parameters; fill them in with `oc process --local`".into());
        }
        let is_on_openshift = inventory.stored(kinds::VERSION).next().is_some()
            || inventory
                .named(kinds::NAMESPACE, "", &self.namespace.name)
                .iter()
                .any(|it| it.is_stored && it.may_hold(UID_RANGE));
        let is_failing = field::condition(body, "ReplicaFailure", true).is_some();
        let unknown = kinds::RBAC.iter().chain([&kinds::SCC]).find(|kind| !inventory.is_complete(kind));
        let has_pods =
            ["replicas", "currentNumberScheduled", "active"].iter().any(|key| body["status"][key].as_u64() > Some(0));
        let wants_pods =
            body["spec"]["replicas"].as_u64().or(body["status"]["desiredNumberScheduled"].as_u64()) > Some(0);
        let may_be_granted = object.is_stored && is_on_openshift && !is_failing && (has_pods || !wants_pods);
        unknown.filter(|_| may_be_granted).map(|_| "it may use an SCC through RBAC that the input does not have".into())
    }

    /// `helm template` puts everything in `default`, where few would install it.
    pub fn warn_if_only_exempt(&self, examination: &mut Examination, constraints: &Constraints, path: &Path) {
        if self.namespace.name != "default" || self.maker.object.is_stored {
            return;
        }
        let elsewhere = allocated(Namespace { name: "default-project".into(), ..Namespace::default() });
        if let Err(refusal) = self.admit(constraints, self.template, &elsewhere) {
            let finding = self.report(examination, constraints, path, &elsewhere, &refusal);
            finding.message = format!(
                "only the namespace default, which SCCs leave alone, lets it pass; in a project {}",
                finding.message
            );
            finding.lower_to(Severity::Warning, true);
        }
    }

    pub fn report<'e>(
        &self,
        examination: &'e mut Examination,
        constraints: &Constraints,
        path: &Path,
        namespace: &Namespace,
        refusal: &Refusal,
    ) -> &'e mut Finding {
        let remedy_for = |scc: &str| {
            let edits = self.ask(self.template, namespace, |request| constraints.edits_to_pass(request, scc))?;
            let remedy = Remedy::new(scc, &edits, self.template)?;
            self.admit(constraints, &remedy.applied_to(self.template), namespace).is_ok().then_some(remedy)
        };
        let remedy = field::annotation(self.template, REQUIRED_SCC).and_then(remedy_for).or_else(|| remedy_for(TARGET));
        let account = template::service_account(self.template);
        let whose = deployment(self.maker, path).map_or("its pods".into(), |name| format!("the pods of {name}"));
        let refused = format!("no SCC that the service account {account} may use admits {whose}");
        let message = match &remedy {
            Some(remedy) => format!("{refused}: {}", remedy.objection(path, self.template)),
            None => format!("{refused}: {}", words::quoted(&refusal.message)),
        };
        let grant = constraints.least_admitter(refusal).map(|scc| {
            let place = if namespace == self.namespace { words::word(&namespace.name) } else { "PROJECT".into() };
            let command =
                format!("oc adm policy add-scc-to-user {} -z {} -n {place}", words::word(scc), words::word(account));
            match *self.maker.object.kind == *kinds::BUNDLE {
                true => format!("let the bundle's permissions `use` the SCC {scc}, as `{command}` would"),
                false => format!("grant the SCC {scc}: `{command}`"),
            }
        });
        let fix = match (remedy.as_ref().map(|remedy| remedy.description(path)), grant) {
            (Some(change), Some(grant)) => format!("{change}; or, if it needs that, {grant}"),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => refusal.hint.clone().unwrap_or_else(|| "correct the pod".into()),
        };
        let is_evidence = self.maker.object.is_stored && examination.inventory.has_cluster();
        let finding = examination.report(Rule::SccRefused, self.maker.object, message, fix);
        if let Some(remedy) = remedy {
            remedy.attach(path, finding);
            finding.edits.retain(|_| !is_evidence);
        }
        finding
    }
}

/// What the ServiceAccount admission plugin adds.
static TOKEN_VOLUME: LazyLock<Value> = LazyLock::new(|| {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": "kube-api-access-check", "projected": {"sources": sources}})
});
