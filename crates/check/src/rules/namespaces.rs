//! Every namespace has user IDs, and has them to itself.

use garboard_policy::namespace::UID_RANGE;
use garboard_policy::scc::first_block;

use crate::examination::Examination;
use crate::field::Path;
use crate::{Rule, kinds};

pub fn check(examination: &mut Examination) {
    let inventory = examination.inventory;
    if inventory.is_unserved(kinds::SCC) {
        for rule in [Rule::RangeMissing, Rule::RangeOverlap] {
            examination.skip(rule, "the cluster has no SCCs, so its namespaces need no ranges");
        }
        return;
    }
    examination.has(Rule::RangeMissing, &[kinds::NAMESPACE]);
    examination.has_any(Rule::RangeOverlap, kinds::NAMESPACE);
    let annotation = || Path::of("metadata.annotations").key(UID_RANGE);
    let is_among_manifests = !inventory.has_cluster() && inventory.everything().any(|it| !it.is_stored);
    let mut ranges = Vec::new();
    for object in inventory.of_cluster(kinds::NAMESPACE) {
        let (namespace, body) = (examination.namespace_named(&object.name), object.body());
        let is_ending = body["status"]["phase"] == "Terminating" || !body["metadata"]["deletionTimestamp"].is_null();
        match namespace.annotation(UID_RANGE).map(first_block) {
            Some(Ok(range)) => ranges.push((*range.start(), *range.end(), object)),
            _ if namespace.is_exempt_from_sccs() || is_ending => {}
            Some(Err(_)) => {
                let message = format!("its annotation {UID_RANGE} is no range of IDs, so no pod can be created in it");
                let fix = "write it as START/SIZE, or remove it to have a range allocated";
                examination.report(Rule::RangeMissing, object, message, fix).mark(annotation(), "not a range");
            }
            None if object.is_stored && !is_among_manifests => {
                let message = format!(
                    "it has no annotation {UID_RANGE}, so no pod can be created in it. The controller that allocates \
                     UID ranges has not been at work since it was made"
                );
                let fix =
                    "bring back cluster-policy-controller, in the pods of kube-controller-manager; on Garboard, `base`";
                examination.report(Rule::RangeMissing, object, message, fix);
            }
            None => {}
        }
    }

    ranges.sort_by_key(|(start, end, _)| (*start, *end));
    let mut ranges = ranges.into_iter();
    let Some(mut furthest) = ranges.next() else { return };
    for (start, end, object) in ranges {
        if start <= furthest.1 {
            let message = format!(
                "its UID range overlaps that of the namespace {}: both have {start} to {}, so their pods can read each \
                 other's files",
                furthest.2.name,
                end.min(furthest.1)
            );
            let fix = "remove the three openshift.io/sa.scc annotations from one of them, restart its pods, and give its volumes to the new IDs";
            examination.report(Rule::RangeOverlap, object, message, fix).mark(annotation(), "shared");
        }
        if end > furthest.1 {
            furthest = (start, end, object);
        }
    }
}
