//! Which SCC admits each pod template, decided by the webhook's own function.

mod case;
mod grants;
mod remedy;

use std::collections::BTreeMap;

use garboard_policy::namespace::{MCS, Namespace, SUPPLEMENTAL_GROUPS, UID_RANGE};
use garboard_policy::rbac::User;
use garboard_policy::scc::{self, Constraints};

use self::case::Case;
use self::grants::Grants;
use crate::examination::Examination;
use crate::field::Path;
use crate::template::{self, Maker};
use crate::{Origin, Rule, SourceId, Verdict, Workload, kinds};

/// The pool's last block, which no manifest has reason to name: a fixed ID is refused in all namespaces but one.
const SOME_RANGE: &str = "1999990000/10000";
const SOME_LEVEL: &str = "s0:c1000,c495";

pub struct Admission {
    constraints: Constraints,
    /// By the sources that they leave out.
    grants: BTreeMap<Vec<SourceId>, Grants>,
    namespaces: BTreeMap<String, Namespace>,
    workloads: Vec<Workload>,
}

impl Admission {
    pub fn new(examination: &mut Examination) -> Self {
        let (constraints, grants) =
            (grants::constraints(examination), [(Vec::new(), Grants::new(examination, &[]))].into());
        Self { constraints, grants, namespaces: BTreeMap::new(), workloads: Vec::new() }
    }

    pub fn finish(mut self, examination: &mut Examination) -> Vec<Workload> {
        if self.workloads.is_empty() && !examination.inventory.is_complete(kinds::POD) {
            examination.skip(Rule::SccRefused, "the input has no pod templates, nor pods that are yet to be admitted");
        }
        self.workloads.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        self.workloads
    }

    pub fn check(&mut self, examination: &mut Examination, maker: &Maker) {
        let object = maker.object;
        if object.is_stored && template::is_past_admission(&object.kind, &maker.body) {
            return;
        }
        // Two overlays that make one workload are alternatives, so neither has what the other grants.
        let namesakes = examination.inventory.named(&object.kind, &object.namespace, &object.name).iter();
        let rivals =
            namesakes.filter(|it| [it.origin, object.origin] == [Origin::Rendered; 2]).map(|it| it.place.source);
        let rivals = rivals.filter(|source| *source != object.place.source).collect();
        let grants = &*self.grants.entry(rivals).or_insert_with_key(|rivals| Grants::new(examination, rivals));
        let name = examination.namespace_of(object).to_owned();
        let namespace =
            &*self.namespaces.entry(name).or_insert_with_key(|name| allocated(examination.namespace_named(name)));
        for (path, template) in maker.templates() {
            let (requester, account) = (requester(&object.kind), scc::service_account_of(template, &namespace.name));
            let usable = [&requester, &account].map(|user| grants.usable(user, &namespace.name, maker));
            let mounts_token = examination.mounts_token(&namespace.name, template);
            let case = Case { maker, template, namespace, mounts_token, requester, account, usable };
            let (verdict, scc, refusal) = match case.admit(&self.constraints, template, namespace) {
                Ok(Some(scc)) => (Verdict::Admitted, Some(scc), None),
                Ok(None) => {
                    case.warn_if_only_exempt(examination, &self.constraints, path);
                    (Verdict::Exempt, None, None)
                }
                Err(refusal) => match case.doubt(examination, &refusal) {
                    Some(lack) => {
                        examination.skip_object(Rule::SccRefused, object, lack);
                        (Verdict::Unknown, None, None)
                    }
                    None => {
                        case.report(examination, &self.constraints, path, namespace, &refusal);
                        (Verdict::Refused, None, Some(refusal.message))
                    }
                },
            };
            let (file, line) = examination.file_and_line(object);
            self.workloads.push(Workload {
                object: object.subject(),
                deployment: deployment(maker, path).map(String::from),
                file,
                line,
                service_account: template::service_account(template).into(),
                verdict,
                scc,
                refusal,
                is_stored: object.is_stored,
            });
        }
    }
}

/// With what the allocator would add.
fn allocated(mut namespace: Namespace) -> Namespace {
    if namespace.annotation(UID_RANGE).is_none() {
        for (key, value) in [(UID_RANGE, SOME_RANGE), (SUPPLEMENTAL_GROUPS, SOME_RANGE), (MCS, SOME_LEVEL)] {
            namespace.annotations.entry(key.into()).or_insert_with(|| value.into());
        }
    }
    namespace
}

/// Who creates the pods: a controller, or for a bare pod a developer.
fn requester(kind: &str) -> User {
    let controller = |name: &str| User::service_account("kube-system", &format!("{name}-controller"));
    let mut user = match kind {
        kinds::DEPLOYMENT | kinds::REPLICA_SET | kinds::BUNDLE => controller("replicaset"),
        kinds::STATEFUL_SET => controller("statefulset"),
        kinds::DAEMON_SET => controller("daemon-set"),
        kinds::JOB | kinds::CRON_JOB => controller("job"),
        kinds::REPLICATION_CONTROLLER | kinds::DEPLOYMENT_CONFIG => controller("replication"),
        _ => User { name: "garboard:somebody".into(), groups: Vec::new() },
    };
    user.groups.push("system:authenticated".into());
    user
}

/// The name of the Deployment that has a bundle's template.
fn deployment<'a>(maker: &'a Maker, template: &Path) -> Option<&'a str> {
    let entry = template.split_last()?.0.split_last()?.0;
    entry.get(&maker.body)?["name"].as_str().filter(|_| *maker.object.kind == *kinds::BUNDLE)
}
