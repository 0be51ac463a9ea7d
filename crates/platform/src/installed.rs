//! The platform process on a cluster that is not Garboard's own. It runs the chosen features' controllers and no others.

use std::path::Path;
use std::time::Duration;

use futures::future::OptionFuture;
use garboard_cluster::{ApiError, Backoff, Client, Health, Name, Objects, Replica, Reporter, RunError};
use garboard_install::config::{self, Found};
use garboard_install::{Feature, Features, preflight};
use garboard_release::Sources;
use ipnet::IpNet;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use serde_json::Value;
use tokio::sync::watch::Sender;

use crate::projects::Projects;
use crate::releases::{self, Applied, Releases};
use crate::{APPROVER, HOSTED, POOLS, RELEASE_APPLIER, STATUS, approver, hosted, machines, report_worst};

const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));

/// Runs the process until it is ended. `store` is a folder for releases, and `api_url` where pods reach the API server.
pub async fn run(replica: &Replica, features: &Features, store: Option<&Path>, api_url: &str) -> Result<(), RunError> {
    // A client sends nothing until it is used, so one for a controller that is not chosen needs no permission.
    let (applier, approver) = (replica.client(RELEASE_APPLIER).await?, replica.client(APPROVER).await?);
    let (pools, management) = (replica.client(POOLS).await?, replica.management(HOSTED).await?);
    let projects = Projects::new(&replica.component);
    let lead = async |reporter: &Reporter| {
        let parts = [Feature::Releases, Feature::Projects].map(|feature| {
            let part = Reporter::default();
            if !features.has(feature) {
                part.report(Health::Working(format!("It runs {features}")));
            }
            part
        });
        let applied = Sender::new((!features.has(Feature::Releases)).then_some(Applied { version: None }));
        let keep_applied = async {
            let installed = sources(&applier, features, api_url, &parts[0]).await.into();
            let releases = Releases { installed, store: store.map(Into::into) };
            releases::keep_applied(applier.clone(), releases, &parts[0], &Sender::new(None), &applied).await;
        };
        tokio::join!(
            only(features, Feature::Releases, keep_applied),
            only(features, Feature::Projects, projects.keep_registered(&parts[1])),
            only(features, Feature::Certificates, approver::run(&approver, &replica.component.namespace)),
            only(features, Feature::Machines, machines::run(&pools, applied.subscribe())),
            only(features, Feature::Hosted, hosted::run(&management)),
            report_worst(&parts, reporter),
        );
    };
    let prepared = async {
        only(features, Feature::Projects, projects.serving()).await;
    };
    tokio::select! {
        Some(()) = only(features, Feature::Projects, projects.serve(replica)) => Ok(()),
        ran = replica.run(Name::Platform, replica.client(STATUS).await?, prepared, lead) => ran,
    }
}

fn only<F: Future>(features: &Features, feature: Feature, work: F) -> OptionFuture<F> {
    features.has(feature).then_some(work).into()
}

async fn sources(client: &Client, features: &Features, api_url: &str, reporter: &Reporter) -> Sources {
    let mut retry = RETRY;
    loop {
        let found = find(client, api_url).await.map_err(|error| error.to_string());
        match found.and_then(|found| config::sources(features, &found).map_err(|error| error.to_string())) {
            Ok(sources) => return sources,
            Err(cause) => reporter.report(Health::Unavailable(format!("Cannot tell what the cluster is: {cause}"))),
        }
        tokio::time::sleep(retry.fail()).await;
    }
}

async fn find(client: &Client, api_url: &str) -> Result<Found, ApiError> {
    let uid = Api::<Namespace>::all(client.clone()).get("kube-system").await?.metadata.uid;
    let mut found = Found {
        id: uid.and_then(|uid| uid.parse().ok()).unwrap_or_default(),
        api_url: api_url.into(),
        minor: preflight::minor(&client.apiserver_version().await?.git_version).unwrap_or_default(),
        ..Found::default()
    };
    let ranges = |list: &Value| serde_json::from_value::<Vec<IpNet>>(list.clone()).unwrap_or_default();
    let (objects, services) = (Objects::new(client.clone()), ("networking.k8s.io", "v1", "servicecidrs"));
    objects.list_all(services, false, |it| found.services.extend(ranges(&it["spec"]["cidrs"]))).await?;
    objects.list_all(("", "v1", "nodes"), false, |it| found.pods.extend(ranges(&it["spec"]["podCIDRs"]))).await?;
    Ok(found)
}
