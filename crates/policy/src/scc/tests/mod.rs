mod corpus;
mod creation;
mod hints;
mod levels;
mod properties;
mod updates;

use garboard_api::security::default_constraints;
use serde_json::{Value, json};

use super::*;
use crate::namespace::{MCS, UID_RANGE};

const FIRST_UID: i64 = 1_000_650_000;

/// A cluster with one namespace, and somebody who makes requests there.
#[derive(Clone)]
struct Cluster {
    constraints: std::rc::Rc<Constraints>,
    namespace: Namespace,
    requester: User,
    /// What RBAC grants the pod's service account.
    granted: Vec<String>,
}

impl Cluster {
    fn new() -> Self {
        Self::with_sccs(&[])
    }

    fn with_sccs(extra: &[Value]) -> Self {
        let sccs = default_constraints().into_iter().chain(extra.iter().cloned().map(|mut scc| {
            scc["apiVersion"] = json!("security.openshift.io/v1");
            scc["kind"] = json!("SecurityContextConstraints");
            scc
        }));
        let annotations = [(UID_RANGE.into(), format!("{FIRST_UID}/10000")), (MCS.into(), "s0:c26,c0".into())].into();
        Self {
            constraints: Constraints::new(sccs.map(|scc| serde_json::from_value(scc).unwrap())).into(),
            namespace: Namespace { name: "shop".into(), annotations, ..Namespace::default() },
            requester: User { name: "developer".into(), groups: vec!["system:authenticated".into()] },
            granted: Vec::new(),
        }
    }

    /// With a usable SCC named `custom`, which is tried first and allows any user and label unless `fields` differ.
    fn with_custom(fields: Value) -> Self {
        let any = json!({"type": "RunAsAny"});
        let base = json!({"metadata": {"name": "custom"}, "priority": 20, "runAsUser": any, "seLinuxContext": any});
        Self::with_sccs(&[merged(&base, fields)]).granting("custom")
    }

    fn granting(&self, scc: &str) -> Self {
        let mut cluster = self.clone();
        cluster.granted.push(scc.into());
        cluster
    }

    fn as_admin(&self) -> Self {
        let mut cluster = self.clone();
        cluster.requester.groups.push("system:masters".into());
        cluster
    }

    fn ask<T>(&self, pod: &Value, operation: Operation, question: fn(&Constraints, &Request) -> T) -> T {
        let service_account = &service_account_of(pod, &self.namespace.name);
        let may_use = &|user: &User, scc: &str| {
            let open = ["restricted-v2", "restricted-v3"].contains(&scc);
            open && user.groups.iter().any(|group| group == "system:authenticated")
                || user == service_account && self.granted.iter().any(|name| name == scc)
        };
        let (namespace, requester) = (&self.namespace, &self.requester);
        question(&self.constraints, &Request { pod, operation, namespace, requester, service_account, may_use })
    }

    /// Both passes, with the pod as it would be stored.
    fn submit(&self, pod: &Value, operation: Operation) -> Result<Value, Refusal> {
        let admission = self.ask(pod, operation, Constraints::admit)?;
        let mut pod = pod.clone();
        json_patch::patch(&mut pod, &admission.patch).unwrap();
        if let Some(scc) = &admission.scc {
            assert_eq!(recorded(&pod), scc);
        }
        if let Operation::EphemeralContainers { old } = operation {
            pod = merged(old, json!({"spec": {"ephemeralContainers": pod["spec"]["ephemeralContainers"]}}));
        }
        assert_eq!(self.ask(&pod, operation, Constraints::validate), Ok(()), "{pod}");
        Ok(pod)
    }

    fn create(&self, pod: &Value) -> Result<Value, Refusal> {
        self.submit(pod, Operation::Create)
    }
}

fn merged(base: &Value, changes: Value) -> Value {
    let mut merged = base.clone();
    json_patch::merge(&mut merged, &changes);
    merged
}

fn container(name: &str, context: Value) -> Value {
    json!({"name": name, "image": "i", "securityContext": context})
}

/// A pod of one container, which has this security context.
fn pod_with(context: Value) -> Value {
    json!({"metadata": {"name": "p"}, "spec": {"serviceAccountName": "web", "containers": [container("a", context)]}})
}

fn plain_pod() -> Value {
    pod_with(Value::Null)
}

fn with_spec(fields: Value) -> Value {
    merged(&plain_pod(), json!({"spec": fields}))
}

fn annotated(pod: &Value, key: &str, value: impl Into<Value>) -> Value {
    merged(pod, json!({"metadata": {"annotations": {key: value.into()}}}))
}

fn recorded(pod: &Value) -> &str {
    pod::annotation(pod, RECORDED_SCC).unwrap_or_default()
}

/// What the API server injects for a service account.
fn token_volume() -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    json!({"name": "kube-api-access-x7k2p", "projected": {"defaultMode": 420, "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]}})
}

#[track_caller]
fn assert_refused<T: fmt::Debug>(result: Result<T, Refusal>, text: &str) -> Refusal {
    let refusal = result.unwrap_err();
    assert!(refusal.message.contains(text), "{refusal}");
    assert!(refusal.hint.is_some(), "{refusal}");
    refusal
}
