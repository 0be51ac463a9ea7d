//! The base process: all that pods need in order to be created.
//!
//! It needs nothing but kube-apiserver and its CRDs, and its crate cannot depend on the platform's. Every replica
//! answers admission; the leader alone runs the loops and keeps the webhook configurations.

mod annotator;
mod namespaces;
mod permissions;
mod quota;
mod scc;
mod webhook;

use std::sync::Arc;

use garboard_cluster::{ClientTrust, Component, Credentials, Health, Name, Reporter, RunError, Server};
use tokio::sync::watch;

use crate::namespaces::Namespaces;
use crate::quota::Quotas;
use crate::scc::Admission;

/// Holds the lease, the certificate, the webhook configurations and the cache of namespaces.
const BASE: &str = "base";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] = &[BASE, scc::CONTROLLER, annotator::CONTROLLER, quota::CONTROLLER];

/// Runs the process until it is ended. Its webhooks answer only the `callers`.
pub async fn run(component: &Component, credentials: &Credentials, callers: ClientTrust) -> Result<(), RunError> {
    let address = component.serve_address;
    run_as(component, credentials, callers, (&address.ip().to_string(), &address.to_string())).await
}

/// The same, behind a Service: the API server calls it by the name `host`.
pub async fn run_behind(
    host: &str,
    component: &Component,
    credentials: &Credentials,
    callers: ClientTrust,
) -> Result<(), RunError> {
    run_as(component, credentials, callers, (host, &format!("{host}:{}", component.serve_address.port()))).await
}

async fn run_as(
    component: &Component,
    credentials: &Credentials,
    callers: ClientTrust,
    (host, address): (&str, &str),
) -> Result<(), RunError> {
    let client = credentials.client(BASE).await?;
    let server = Server::new(client.clone(), &component.namespace, "base-authority", vec![host.into()])
        .asking_for_certificates();
    let namespaces = Arc::new(Namespaces::new(1));
    let admission = Admission::new(credentials.client(scc::CONTROLLER).await?, namespaces.clone());
    let annotator = credentials.client(annotator::CONTROLLER).await?;
    let quotas = Quotas::new(credentials.client(quota::CONTROLLER).await?, namespaces.clone());

    let follow = async {
        tokio::join!(namespaces::follow(&namespaces, &client), admission.follow(), quotas.follow());
    };
    let synced = async {
        tokio::join!(namespaces.synced(), admission.synced());
    };
    let router = admission.routes().merge(quotas.routes());
    let router = webhook::guarded(router, callers);
    let lead = async |reporter: &Reporter| {
        let (in_force, annotating) = (watch::Sender::default(), watch::Sender::default());
        tokio::join!(
            scc::keep_configurations(&client, address, &server, &in_force),
            annotator::lead(&annotator, &namespaces, &admission, &annotating),
            quotas.lead(client.clone(), address, &server),
            report(reporter, in_force.subscribe(), annotating.subscribe()),
        );
    };
    tokio::select! {
        () = follow => Ok(()),
        served = server.serve(component.serve_address, router, synced) => served,
        ran = component.run(Name::Base, client.clone(), server.listening(), lead) => ran,
    }
}

/// Says nothing until the webhook configurations are stored, so that `platform` starts and `up` returns only after that.
async fn report(
    reporter: &Reporter,
    mut in_force: watch::Receiver<[bool; 2]>,
    mut annotating: watch::Receiver<annotator::State>,
) {
    drop(in_force.wait_for(|in_force| *in_force == [true; 2]).await);
    annotating.mark_changed();
    while annotating.changed().await.is_ok() {
        match annotating.borrow_and_update().clone() {
            Some(Ok(())) => {
                reporter.report(Health::Working("Ranges are allocated, and SCCs and quotas enforced".into()))
            }
            Some(Err(problem)) => reporter.report(Health::Degraded(problem)),
            None => {}
        }
    }
}
