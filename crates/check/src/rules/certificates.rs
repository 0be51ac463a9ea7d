//! Why kubelets' certificate requests are Pending, as the approver's own docket judges them.

use std::collections::BTreeMap;

use garboard_machines::certificates::{Availability, Csr, Docket, Fact, Machine, MachineApi, Node, Settings, Step};
use jiff::Timestamp;
use serde_json::Value;

use super::capabilities::Disabled;
use crate::examination::Examination;
use crate::field::{self, Path, items, text};
use crate::inventory::{Inventory, Object};
use crate::{Rule, kinds, words};

const SERVING: &str = "kubernetes.io/kubelet-serving";
const CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";

/// A cause, and a next step.
type Reason = (String, String);

pub fn check(examination: &mut Examination, disabled: Option<&Disabled>) {
    if !examination.has_any(Rule::CsrPending, kinds::CSR) {
        return;
    }
    let inventory = examination.inventory;
    let requests = Vec::from_iter(inventory.of_cluster(kinds::CSR).map(|object| (object, object.body())));
    let is_open =
        |csr: &Value| items(&csr["status"]["conditions"]).is_empty() && csr["status"]["certificate"].is_null();
    let pending = requests
        .iter()
        .filter(|(_, csr)| [SERVING, CLIENT].contains(&text(&csr["spec"]["signerName"])) && is_open(csr));
    let is_machine_api_off = disabled.is_some_and(|disabled| disabled.names.contains("MachineAPI"));
    let stray_crd = inventory.stored(kinds::CRD).find(|crd| crd.name.ends_with(".machine.openshift.io"));
    let stray_crd = stray_crd.filter(|_| is_machine_api_off && !has_crd(inventory, MachineApi::OpenShift));
    let mut reasons = judge(inventory, &requests, is_machine_api_off);

    // A kubelet asks again every quarter of an hour.
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (object, csr) in pending {
        if stray_crd.is_none() && !inventory.is_gathered(kinds::NODE) && !inventory.is_gathered(kinds::MACHINE) {
            examination.skip_object(
                Rule::CsrPending,
                object,
                "its cause is judged without the cluster's Nodes and Machines",
            );
        }
        let reason = match (stray_crd, reasons.remove(&*object.name)) {
            (Some(crd), _) => stray_group(crd),
            (None, Some(reason)) => reason,
            (None, None) => unjudged(csr),
        };
        let key = (text(&csr["spec"]["signerName"]), text(&csr["spec"]["username"]), reason);
        alike.entry(key).or_default().push((text(&csr["metadata"]["creationTimestamp"]), *object));
    }
    for ((signer, user, (cause, fix)), mut requests) in alike {
        requests.sort_by_key(|(created, _)| *created);
        let Some((_, newest)) = requests.pop() else { continue };
        let effect =
            if signer == SERVING { "`oc logs` and `oc exec` fail on that node" } else { "that node cannot join" };
        let others = match requests.as_slice() {
            [] => String::new(),
            others => format!(", like {}", words::list(others.iter().map(|(_, object)| &object.name))),
        };
        let message =
            format!("this request from {user} is Pending{others}, and without its certificate {effect}. {cause}");
        examination.report(Rule::CsrPending, newest, message, fix).mark(Path::of("spec.signerName"), "Pending");
    }
}

/// OCPBUGS-33882.
fn stray_group(crd: &Object) -> Reason {
    let cause = format!(
        "MachineAPI is off, yet the CRD {} makes its API group appear, so OpenShift's approver tries to list Machines \
         and fails",
        crd.name
    );
    let fix = format!("run `oc delete crd {}`, and restart the pod of the machine approver", words::word(&crd.name));
    (cause, fix)
}

fn unjudged(csr: &Value) -> Reason {
    if text(&csr["spec"]["signerName"]) == CLIENT && text(&csr["spec"]["username"]).starts_with("system:node:") {
        let cause = "It is a renewal, which kube-controller-manager approves".into();
        return (cause, "check that kube-controller-manager runs, and read its log".into());
    }
    ("The request in it cannot be read".into(), "find out who made it, and gather it again".into())
}

fn judge(inventory: &Inventory, requests: &[(&Object, Value)], is_machine_api_off: bool) -> BTreeMap<String, Reason> {
    let mut docket = Docket::default();
    let node = |node: &Object| {
        let typed = serde_json::from_value(
            serde_json::json!({"metadata": {"name": node.name}, "status": node.body()["status"]}),
        );
        Some((node.name.to_string(), Node::read(typed.ok()?)))
    };
    docket.learn(Fact::Nodes(inventory.of_cluster(kinds::NODE).filter_map(node).collect()));
    for api in MachineApi::ALL {
        docket.learn(Fact::Machines(api, machines(inventory, api, is_machine_api_off)));
    }
    let data = |(namespace, name)| {
        let found = inventory.named(kinds::CONFIG_MAP, namespace, name).last();
        found.map(|map| field::text_map(&map.body()["data"])).unwrap_or_default()
    };
    docket.learn(Fact::Settings(Settings::read(&data(kinds::CERTIFICATE_POLICY))));
    docket.learn(Fact::LocalNodes(data(kinds::LOCAL_NODES)));
    docket.set_all(
        requests.iter().filter_map(|(object, csr)| Some((object.name.to_string(), read(object, csr)?))).collect(),
    );

    let mut reasons = BTreeMap::new();
    while let Some(step) = docket.step() {
        match step {
            Step::Explain { name, refusal, .. } => {
                let said = refusal.to_string();
                let (cause, fix) = said.trim_end_matches('.').rsplit_once(". ").unwrap_or((&said, "look into it"));
                reasons.insert(name, (cause.into(), fix.into()));
            }
            Step::Approve(approval) => {
                let cause =
                    format!("It is sound, on the evidence of {}, so the approver is not at work", approval.ground);
                let fix = "read the log of the machine approver; `oc adm certificate approve` helps in the meantime";
                reasons.insert(approval.name.clone(), (cause, fix.into()));
                // Nothing has been granted, so the node's other requests are judged as they stand.
                docket.written(&approval, garboard_machines::certificates::Outcome::Overtaken);
                docket.set(&approval.name, None);
            }
            Step::Call(_) | Step::Close { .. } | Step::Pass => {}
        }
    }
    reasons
}

fn read(object: &Object, csr: &Value) -> Option<Csr> {
    let created = csr["metadata"]["creationTimestamp"].as_str().unwrap_or("1970-01-01T00:00:00Z");
    let metadata = serde_json::json!({"uid": object.name, "resourceVersion": "0", "creationTimestamp": created});
    Csr::read(
        serde_json::from_value(serde_json::json!({"metadata": metadata, "spec": csr["spec"], "status": csr["status"]}))
            .ok()?,
    )
}

fn has_crd(inventory: &Inventory, api: MachineApi) -> bool {
    !inventory.named(kinds::CRD, "", &format!("machines.{}", api.group())).is_empty()
}

fn machines(inventory: &Inventory, api: MachineApi, is_machine_api_off: bool) -> Availability {
    let kind = if api == MachineApi::OpenShift { kinds::MACHINE } else { kinds::CLUSTER_API_MACHINE };
    let machine = |object: &Object| {
        let body = object.body();
        let created = text(&body["metadata"]["creationTimestamp"]).parse().unwrap_or(Timestamp::UNIX_EPOCH);
        ((object.namespace.to_string(), object.name.to_string()), Machine::read(created, &body["status"]))
    };
    let is_expected = api == MachineApi::OpenShift && !is_machine_api_off && !inventory.is_gathered(kinds::CRD);
    match inventory.of_cluster(kind).next() {
        None if !inventory.is_gathered(kind) && (is_expected || has_crd(inventory, api)) => Availability::Unsynced,
        None => Availability::Absent,
        Some(_) => Availability::Ready(inventory.of_cluster(kind).map(machine).collect()),
    }
}
