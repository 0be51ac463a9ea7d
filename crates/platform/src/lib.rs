//! The platform process: keeps a cluster's releases applied, serves projects, looks after nodes, and hosts
//! other clusters.
//!
//! It watches, asks [`garboard_release`], [`garboard_policy`] or [`garboard_machines`] what to do, and writes.

mod approver;
mod cloud;
mod errand;
pub mod guest;
mod hosted;
pub mod installed;
mod ipsec;
mod machines;
mod projects;
pub mod pulls;
mod releases;
mod routes;
mod service_ca;
mod signer;
pub mod steward;

use garboard_cluster::{Client, Component, Credentials, Health, Management, Name, Replica, Reporter, RunError};

use crate::projects::Projects;
pub use crate::releases::{Hindrance, Releases, apply, bootstrap};

const STATUS: &str = "platform";
const RELEASE_APPLIER: &str = "release-applier";
const PROJECTS: &str = "projects";
const APPROVER: &str = "approver";
const SIGNER: &str = "signer";
const CLOUD_OPERATOR: &str = "cloud-operator";
const POOLS: &str = "pools";
const IPSEC: &str = "ipsec";
const HOSTED: &str = "hosted";
const ROUTES: &str = "routes";
const SERVICE_CA: &str = "service-ca";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] =
    &[STATUS, RELEASE_APPLIER, PROJECTS, APPROVER, SIGNER, CLOUD_OPERATOR, POOLS, IPSEC, HOSTED, ROUTES, SERVICE_CA];

/// Runs the process until it is ended.
pub async fn run(
    component: &Component,
    credentials: &Credentials,
    releases: impl Into<Releases>,
) -> Result<(), RunError> {
    let management = Management::connect(&credentials.path(HOSTED)).await?;
    run_beside(component, credentials, releases.into(), async || hosted::run(&management).await).await
}

/// Runs the controllers that every cluster has, and `more` whenever this replica leads.
async fn run_beside(
    component: &Component,
    credentials: &Credentials,
    releases: Releases,
    more: impl AsyncFn(),
) -> Result<(), RunError> {
    let replica = Replica::with_files(component, credentials);
    let applier = credentials.client(RELEASE_APPLIER).await?;
    let (status, projects) = (credentials.client(STATUS).await?, Projects::new(component));
    let approver = credentials.client(APPROVER).await?;
    let signer = credentials.client(SIGNER).await?;
    let cloud_operator = credentials.client(CLOUD_OPERATOR).await?;
    let pools = credentials.client(POOLS).await?;
    let ipsec = credentials.client(IPSEC).await?;
    let (routes, service_ca) = (credentials.client(ROUTES).await?, credentials.client(SERVICE_CA).await?);
    let projects = projects.admitting_routes(routes.clone());
    let lead = async |reporter: &Reporter| {
        let parts = [Reporter::default(), Reporter::default()];
        let in_force = tokio::sync::watch::Sender::new(None);
        let applied = tokio::sync::watch::Sender::new(None);
        tokio::join!(
            releases::keep_applied(applier.clone(), releases.clone(), &parts[0], &in_force, &applied),
            projects.keep_registered(&parts[1]),
            approver::run(&approver, &component.namespace),
            signer::run(&signer),
            cloud::run(&cloud_operator, in_force.subscribe()),
            machines::run(&pools, applied.subscribe()),
            ipsec::run(&ipsec, in_force.subscribe()),
            routes::ingresses::run(&routes),
            service_ca::run(&service_ca),
            more(),
            report_worst(&parts, reporter),
        );
    };
    tokio::select! {
        () = projects.serve(&replica) => Ok(()),
        ran = replica.run(Name::Platform, status, async {}, lead) => ran,
    }
}

/// Approves kubelets' certificates for ever, by the ConfigMaps in `namespace`.
pub async fn approve(client: &Client, namespace: &str) {
    approver::run(client, namespace).await;
}

/// The operating system's certificate authorities, in PEM.
fn system_roots() -> String {
    let roots = openssl_probe::probe().cert_file.and_then(|path| std::fs::read(path).ok());
    String::from_utf8_lossy(&roots.unwrap_or_default()).into()
}

async fn report_worst(parts: &[Reporter; 2], whole: &Reporter) {
    let [mut first, mut second] = parts.each_ref().map(Reporter::subscribe);
    loop {
        if let Some(health) = worst([&mut first, &mut second].map(|part| part.borrow_and_update().clone())) {
            whole.report(health);
        }
        tokio::select! {
            _ = first.changed() => {}
            _ = second.changed() => {}
        }
    }
}

/// Of equals, the first. A part that has yet to report holds back all but the worst news, and so keeps the process
/// unready without a write to its ClusterOperator.
fn worst(parts: [Option<Health>; 2]) -> Option<Health> {
    let rank = |health: &Option<Health>| match health {
        Some(Health::Unavailable(_)) => 0,
        None => 1,
        Some(Health::Degraded(_)) => 2,
        Some(Health::Working(_)) => 3,
    };
    parts.into_iter().min_by_key(rank).flatten()
}
