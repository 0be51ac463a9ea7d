//! The base process: all that pods need in order to be created.
//!
//! It needs nothing but kube-apiserver and its CRDs, and its crate cannot depend on the platform's. Every replica
//! answers admission; the leader alone runs the loops and keeps the webhook configurations.

mod annotator;
mod namespaces;
mod permissions;
mod quota;
mod scc;
mod scope;
mod webhook;

use std::sync::Arc;

use axum::routing::post;
use futures::StreamExt;
use garboard_cluster::{ClientTrust, Component, Credentials, Health, Name, Replica, Reporter, RunError, Server};
use garboard_policy::enforcement::Scope;
use tokio::sync::watch;

use crate::namespaces::Namespaces;
use crate::quota::Quotas;
use crate::scc::Admission;
use crate::scope::Scopes;
use crate::webhook::audit::Auditor;
use crate::webhook::door::{self, Callers};
use crate::webhook::hooks::{Address, PROBE_PATH, Wiring};

/// Holds the lease, the certificate, the webhook configurations and the cache of namespaces.
const BASE: &str = "base";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] = &[BASE, scc::CONTROLLER, annotator::CONTROLLER, quota::CONTROLLER];

/// Runs the process until it is ended. Its webhooks answer only the `callers`.
pub async fn run(component: &Component, credentials: &Credentials, callers: ClientTrust) -> Result<(), RunError> {
    let (replica, address) = (Replica::with_files(component, credentials), component.serve_address);
    run_as(&replica, &address.ip().to_string(), Address::Host(address.to_string()), Some(callers)).await
}

/// The same, behind a Service: the API server calls it by the name `host`.
pub async fn run_behind(
    host: &str,
    component: &Component,
    credentials: &Credentials,
    callers: ClientTrust,
) -> Result<(), RunError> {
    let address = Address::Host(format!("{host}:{}", component.serve_address.port()));
    run_as(&Replica::with_files(component, credentials), host, address, Some(callers)).await
}

/// The same, on a cluster that is not Garboard's own. It enforces where the installation says, and audits elsewhere.
pub async fn run_installed(replica: &Replica) -> Result<(), RunError> {
    let Component { namespace, serve_address, .. } = &replica.component;
    let address = Address::Service { namespace: namespace.clone(), name: BASE, port: serve_address.port() };
    run_as(replica, &format!("{BASE}.{namespace}.svc"), address, None).await
}

/// Only the API server of a cluster that is Garboard's own has a certificate for `trust` to judge.
async fn run_as(replica: &Replica, host: &str, address: Address, trust: Option<ClientTrust>) -> Result<(), RunError> {
    let (Replica { component, metrics, .. }, is_installed) = (replica, trust.is_none());
    let client = replica.client(BASE).await?;
    let server = Server::new(client.clone(), &component.namespace, "base-authority", vec![host.into()])
        .asking_for_certificates();
    let (namespaces, auditor) = (Arc::new(Namespaces::new(1)), Arc::new(Auditor::new(metrics)));
    let (scc_client, annotator) =
        (replica.client(scc::CONTROLLER).await?, replica.client(annotator::CONTROLLER).await?);
    let admission = Admission::new(scc_client.clone(), namespaces.clone(), auditor.clone(), is_installed);
    let quotas =
        Quotas::new(replica.client(quota::CONTROLLER).await?, namespaces.clone(), auditor.clone(), is_installed);

    let follow = async {
        tokio::join!(
            namespaces::follow(&namespaces, &client),
            admission.follow(),
            quotas.follow(),
            auditor.write(&scc_client)
        );
    };
    let synced = async {
        tokio::join!(namespaces.synced(), admission.synced());
    };
    let router = admission.routes().merge(quotas.routes()).route(PROBE_PATH, post(webhook::answer_probe));
    let callers = trust.map_or_else(|| Callers::Knowing(server.password()), Callers::Certified);
    let router = replica.drainable(door::guarded(router, callers, metrics));
    let lead = async |reporter: &Reporter| {
        let (scopes, wiring, annotating) = (Scopes::default(), watch::Sender::default(), watch::Sender::default());
        let follow_scope = async {
            match is_installed {
                true => scopes.follow(&client, &component.namespace, &namespaces).await,
                false => drop(scopes.of_hooks.send_replace(Some(Scope::everywhere()))),
            }
        };
        let labelled = is_installed.then(|| scopes.of_labels.subscribe());
        tokio::join!(
            follow_scope,
            keep_wired(&server, &address, &scopes, &wiring),
            scc::keep_configurations(&client, &wiring, &scopes.stored),
            annotator::lead(&annotator, &namespaces, (&admission, labelled), &annotating),
            quotas.lead(client.clone(), &wiring),
            report(reporter, scopes.stored.subscribe(), annotating.subscribe()),
        );
    };
    tokio::select! {
        () = follow => Ok(()),
        served = server.serve(component.serve_address, router, synced) => served,
        ran = replica.run(Name::Base, client.clone(), server.listening(), lead) => ran,
    }
}

async fn keep_wired(server: &Server, address: &Address, scopes: &Scopes, wiring: &watch::Sender<Option<Wiring>>) {
    let mut latest = garboard_cluster::watch::pairs(
        server.authority(),
        garboard_cluster::watch::values(scopes.of_hooks.subscribe()),
    );
    while let Some((authority, scope)) = latest.next().await {
        let password = server.password().borrow().clone();
        wiring.send_replace(Some(Wiring { address: address.clone(), authority, password, scope }));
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
