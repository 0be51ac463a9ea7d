//! Reads what the preflight judges. Every request is a GET.

use anyhow::Result;
use garboard_check::{Finding, Inventory, Options, Rule};
use garboard_install::preflight::{Refused, Survey};
use garboard_install::removal::is_owned;
use garboard_install::{Feature, Installation};

use super::target::{NAMESPACES, Target, failed};
use crate::commands::check::live;
use crate::place::AnyCluster;

pub async fn take(target: &Target, cluster: &AnyCluster, wanted: &Installation, is_installed: bool) -> Result<Survey> {
    let operator = target.get(("config.openshift.io/v1", "ClusterOperator"), "", "garboard-platform").await?;
    let proxy = target.get(("v1", "ConfigMap"), "kube-system", "extension-apiserver-authentication").await?;
    let mut survey = Survey {
        kubernetes: target.version.clone(),
        api_services: target.list(("apiregistration.k8s.io/v1", "APIService"), None, "").await?,
        is_garboards_own: !is_installed && operator.is_some_and(|operator| !is_owned(&operator)),
        has_front_proxy: proxy.is_some_and(|map| map["data"]["requestheader-client-ca-file"].is_string()),
        ..Survey::default()
    };
    for task in wanted.tasks()? {
        let (id, api_version) = (task.manifest.id(), task.manifest.body()["apiVersion"].as_str().unwrap_or_default());
        // The owner of a custom kind is that of its CRD.
        if !id.group.ends_with(".openshift.io") {
            let live = target.get((api_version, &id.kind), &id.namespace, &id.name).await?;
            // `oc adm policy` makes an SCC's role wherever that is missing.
            let is_foreign = live.is_some_and(|live| !is_owned(&live) && !id.name.starts_with("system:openshift:scc:"));
            survey.foreign.extend(is_foreign.then(|| id.clone()));
        }
    }
    if wanted.features.has(Feature::Hosted) {
        let nodes = target.list(("v1", "Node"), None, "").await?;
        survey.has_pod_ranges = nodes.iter().any(|node| node["spec"]["podCIDR"].is_string());
    }
    if wanted.features.has(Feature::Policy) {
        (survey.refused, survey.is_partial) = refused(cluster).await?;
        target.list(NAMESPACES, None, "").await?.iter().for_each(|namespace| survey.note_namespace(namespace));
        target.objects.list_all(("", "v1", "pods"), false, |pod| survey.note_pod(&pod)).await.map_err(failed)?;
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            let configurations = target.list(("admissionregistration.k8s.io/v1", kind), None, "").await?;
            configurations.iter().for_each(|configuration| survey.note_webhooks(configuration));
        }
    }
    Ok(survey)
}

/// As `check --live` finds them, and whether it may have missed some.
async fn refused(cluster: &AnyCluster) -> Result<(Vec<Refused>, bool)> {
    let mut inventory = Inventory::default();
    let is_whole = live::read(cluster, &mut inventory).await?;
    let findings = garboard_check::check(inventory, &Options::default()).findings.into_iter();
    let refusals = findings.filter(|finding| finding.rule == Rule::SccRefused);
    let refused = |it: Finding| Refused {
        kind: it.object.kind,
        namespace: it.object.namespace,
        name: it.object.name,
        fix: it.fix,
    };
    Ok((refusals.map(refused).collect(), !is_whole))
}
