//! A quota's recorded use is what the controller's own recount finds.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::quantity::Quantity;
use garboard_api::quota::{ClusterResourceQuotaSpec, ClusterResourceQuotaStatus};
use garboard_policy::quota::{Census, Collection, Footprint, Kind, Ledger, Observed, Quota, overdue_at};
use jiff::Timestamp;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, Path, items, text};
use crate::inventory::{Inventory, Object};
use crate::{LISTED, Rule, kinds, words};

pub fn check(examination: &mut Examination) {
    let inventory = examination.inventory;
    if !inventory.is_gathered(kinds::CLUSTER_QUOTA) && !examination.has(Rule::QuotaStale, &[kinds::QUOTA]) {
        return;
    }
    for object in inventory.stored(kinds::QUOTA) {
        let body = object.body();
        let Some(quota) = examination.typed(object, "spec", body.get("spec").unwrap_or(&serde_json::json!({}))) else {
            continue;
        };
        let quota =
            Quota::new(String::new(), 0, ClusterResourceQuotaSpec { quota, ..Default::default() }, Ledger::default());
        compare(examination, object, &quota, &[object.namespace.to_string()].into(), (&body, "status.used"));
    }
    let names = inventory.stored(kinds::NAMESPACE).filter(|_| !inventory.all(kinds::CLUSTER_QUOTA).is_empty());
    let namespaces = Vec::from_iter(names.map(|namespace| examination.namespace_named(&namespace.name)));
    for object in inventory.stored(kinds::CLUSTER_QUOTA) {
        let body = object.body();
        let Some(spec) = examination.typed(object, "spec", &body["spec"]) else { continue };
        let is_known = |part: &Value| !inventory.named(kinds::NAMESPACE, "", text(&part["namespace"])).is_empty();
        let has_namespaces = !namespaces.is_empty() && items(&body["status"]["namespaces"]).iter().all(is_known);
        if !has_namespaces && !inventory.is_complete(kinds::NAMESPACE) {
            examination.skip_object(Rule::QuotaStale, object, "the input lacks some of the namespaces that it counts");
            continue;
        }
        let quota = Quota::new(String::new(), 0, spec, Ledger::default());
        let selected = namespaces.iter().filter(|namespace| quota.selects(namespace)).map(|it| it.name.clone());
        compare(examination, object, &quota, &selected.collect(), (&body, "status.total.used"));
    }
}

fn compare(
    examination: &mut Examination,
    object: &Object,
    quota: &Quota,
    namespaces: &BTreeSet<String>,
    (body, used): (&Value, &str),
) {
    let mut census = Census { rules_in_force: quota.rules(), ..Census::default() };
    for kind in BTreeSet::from_iter(quota.rules().into_iter().map(|rule| rule.kind)) {
        match collection(examination.inventory, &kind, namespaces) {
            Some(collection) => drop(census.kinds.insert(kind, collection)),
            None => examination.skip_object(Rule::QuotaStale, object, format!("the input has no {kind} to count")),
        }
    }
    // A pod that is being deleted stops counting after its grace period, and a dump does not say when it was made.
    let [least, most] = [Timestamp::MAX, Timestamp::MIN].map(|now| {
        let status = ClusterResourceQuotaStatus::from(&quota.recount(namespaces.clone(), &census, now).ledger);
        let amounts = status.total.used.into_iter().flatten();
        BTreeMap::from_iter(amounts.filter_map(|(name, amount)| Some((name, amount.0.parse::<Quantity>().ok()?))))
    });
    let recorded = field::text_map(Path::of(used).get(body).unwrap_or(&Value::Null));
    let mut stale = Vec::new();
    for ((name, least), most) in least.iter().zip(most.values()) {
        match recorded.get(name).and_then(|amount| amount.parse::<Quantity>().ok()) {
            Some(amount) if (*least..=*most).contains(&amount) => {}
            Some(amount) => stale.push((name, format!("{name} as {amount} where {most} is in use"), most)),
            None if namespaces.is_empty() => {}
            None => stale.push((name, format!("nothing for {name} where {most} is in use"), most)),
        }
    }
    if stale.is_empty() {
        return;
    }
    let message = format!(
        "its usage is stale: it records {}. Admission goes by the record, so the quota's controller has to catch up",
        words::list(stale.iter().map(|(_, said, _)| said))
    );
    let fix = "check again in a minute; if it lasts, bring back kube-controller-manager and its cluster-policy-controller, or on Garboard `base`";
    let finding = examination.report(Rule::QuotaStale, object, message, fix);
    for (name, _, counted) in stale {
        finding.mark(Path::of(used).key(name), format!("counted {counted}"));
    }
}

fn collection(inventory: &Inventory, kind: &Kind, namespaces: &BTreeSet<String>) -> Option<Collection> {
    let listed = LISTED.iter().find(|listed| (listed.group(), listed.resource) == kind.parts())?;
    // Three ConfigMaps are fetched from any cluster, which says nothing of the others.
    let is_live = inventory.all(listed.kind).iter().any(|object| object.origin == crate::Origin::Live);
    let is_covered = |name: &String| {
        !inventory.within(listed.kind, name).is_empty() || !inventory.named(kinds::NAMESPACE, "", name).is_empty()
    };
    let is_dumped = inventory.is_gathered(listed.kind)
        && (inventory.all(listed.kind).is_empty() || namespaces.iter().all(is_covered));
    let is_known = inventory.is_complete(listed.kind) || !is_live && is_dumped;
    let observed = |object: &Object| {
        let body = if kind.needs_whole_objects() { object.body() } else { Value::Null };
        let (footprint, overdue_at) = (Footprint::of(kind, &body).into(), overdue_at(kind, &body));
        let key = (object.namespace.to_string(), object.name.to_string());
        (key, Observed { uid: String::new(), version: 0, footprint, overdue_at })
    };
    let objects = namespaces.iter().flat_map(|namespace| inventory.within(listed.kind, namespace));
    is_known.then(|| Collection::Ready(objects.filter(|object| object.is_stored).map(observed).collect()))
}
