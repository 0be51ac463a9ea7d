//! Objects that are selected, yet not applied, because Garboard stands in their place.

use std::collections::BTreeSet;

use crate::bundle::Bundle;
use crate::{ObjectId, Selection, Source};

/// Operators that would fight Garboard for the control plane, the nodes or the network: each one's namespace, and the
/// ClusterOperators that it would report, for which the cluster would otherwise wait for ever.
const REPLACED: &[(&str, &[&str])] = &[
    ("openshift-apiserver-operator", &["openshift-apiserver"]),
    ("openshift-cloud-controller-manager-operator", &["cloud-controller-manager"]),
    ("openshift-cluster-machine-approver", &["machine-approver"]),
    ("openshift-cluster-version", &[]),
    ("openshift-config-operator", &["config-operator"]),
    ("openshift-dns-operator", &["dns"]),
    ("openshift-etcd-operator", &["etcd"]),
    ("openshift-ingress-operator", &["ingress"]),
    ("openshift-kube-apiserver-operator", &["kube-apiserver"]),
    ("openshift-kube-controller-manager-operator", &["kube-controller-manager"]),
    ("openshift-kube-scheduler-operator", &["kube-scheduler"]),
    ("openshift-machine-config-operator", &["machine-config"]),
    ("openshift-network-operator", &["network"]),
    ("openshift-service-ca-operator", &["service-ca"]),
];

/// Knows which objects Garboard stands in for.
pub(crate) struct Supplanter<'a> {
    platform: BTreeSet<&'a ObjectId>,
}

impl<'a> Supplanter<'a> {
    pub(crate) fn new(platform: &'a Bundle, selection: &'a Selection) -> Self {
        Self { platform: platform.included(selection, Source::Platform).map(|manifest| manifest.id()).collect() }
    }

    /// Why the object is not applied, if it is supplanted.
    pub(crate) fn reason(&self, id: &ObjectId) -> Option<&'static str> {
        let is_workload = matches!(
            id.group_kind(),
            ("apps", "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet")
                | ("batch", "Job" | "CronJob")
                | ("", "Pod")
        );
        let is_replaced = REPLACED.iter().any(|(namespace, operators)| {
            (is_workload && id.namespace == *namespace) || (id.is_cluster_operator() && operators.contains(&&*id.name))
        });
        if self.platform.contains(id) {
            Some("the platform release has it")
        } else {
            is_replaced.then_some("Garboard replaces this operator")
        }
    }
}
