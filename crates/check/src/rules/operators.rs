//! Rights that an operator needs on OpenShift, and not on stock Kubernetes.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::examination::Examination;
use crate::field::{Path, items, texts};
use crate::inventory::Object;
use crate::{Origin, Rule, kinds, words};

const ROUTES: &str = "route.openshift.io";

fn allows(rules: &[Value], verb: &str, group: &str, resource: &str) -> bool {
    let any_owner = resource.split_once('/').map(|(_, part)| format!("*/{part}"));
    let has = |list: &Value, wanted: &str| {
        texts(list).any(|it| it == "*" || it == wanted || Some(it) == any_owner.as_deref())
    };
    rules
        .iter()
        .any(|rule| has(&rule["verbs"], verb) && has(&rule["apiGroups"], group) && has(&rule["resources"], resource))
}

fn rules_of(object: &Object) -> Vec<Value> {
    let body = object.body();
    let install = &body["spec"]["install"]["spec"];
    let holders = items(&install["permissions"]).iter().chain(items(&install["clusterPermissions"])).chain([&body]);
    holders.flat_map(|holder| items(&holder["rules"])).cloned().collect()
}

pub fn check(examination: &mut Examination) {
    let inventory = examination.inventory;
    let manifests = |kind| inventory.all(kind).iter().filter(|it| !it.is_stored && it.origin != Origin::Release);
    let roles = Vec::from_iter(manifests(kinds::ROLE).chain(manifests(kinds::CLUSTER_ROLE)));
    // One account often has several roles, so a right in any of them counts.
    let together = Vec::from_iter(roles.iter().flat_map(|role| rules_of(role)));
    roles.iter().for_each(|role| judge(examination, role, &rules_of(role), &together));
    for bundle in manifests(kinds::BUNDLE) {
        let own = rules_of(bundle);
        judge(examination, bundle, &own, &own);
    }
    if roles.is_empty() && manifests(kinds::BUNDLE).next().is_none() {
        for rule in [Rule::CustomHost, Rule::OwnerFinalizers] {
            examination.skip(rule, "the input has no manifests of roles or bundles");
        }
    }
}

fn judge(examination: &mut Examination, object: &Object, own: &[Value], all: &[Value]) {
    let place = || Path::of(if *object.kind == *kinds::BUNDLE { "spec.install" } else { "rules" });
    if allows(own, "create", ROUTES, "routes") && !allows(all, "create", ROUTES, "routes/custom-host") {
        let message = "it may create Routes, and not `routes/custom-host`, so one that has a host or a certificate fails with \
                       \"you do not have permission to set the host field of the route\"";
        let fix = "if its Routes have either, allow `create` on routes/custom-host in route.openshift.io";
        examination.report(Rule::CustomHost, object, message.into(), fix).mark(place(), "");
    }
    // Whoever writes a kind's status is its controller.
    let is_custom =
        |group: &&str| group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with(".openshift.io");
    let mut unblockable = BTreeSet::new();
    for rule in own.iter().filter(|rule| texts(&rule["verbs"]).any(|verb| ["update", "patch", "*"].contains(&verb))) {
        for group in texts(&rule["apiGroups"]).filter(is_custom) {
            let controlled = texts(&rule["resources"]).filter_map(|resource| resource.strip_suffix("/status"));
            let lacking =
                controlled.filter(|resource| !allows(all, "update", group, &format!("{resource}/finalizers")));
            unblockable.extend(lacking.map(|resource| format!("{resource}/finalizers in {group}")));
        }
    }
    let children = [
        ("", "configmaps"),
        ("", "pods"),
        ("", "secrets"),
        ("", "services"),
        ("apps", "deployments"),
        ("apps", "statefulsets"),
        ("batch", "jobs"),
    ];
    if !unblockable.is_empty() && children.iter().any(|(group, resource)| allows(own, "create", group, resource)) {
        let message = "it controls a kind and creates other objects, and may not update that kind's finalizers, so setting an \
                       owner fails with \"cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on\"";
        let fix = format!("allow `update` on {}", words::list(unblockable));
        examination.report(Rule::OwnerFinalizers, object, message.into(), fix).mark(place(), "");
    }
}
