//! The base process: all that pods need in order to be created.
//!
//! It needs nothing but kube-apiserver and its CRDs, and its crate cannot depend on the platform's. Every replica
//! answers admission; the leader alone runs the loops and keeps the webhook configurations.

mod namespaces;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use garboard_cluster::{Component, Credentials, Health, Name, Reporter, RunError, Server};

use crate::namespaces::Namespaces;

/// Holds the lease, the certificate, the webhook configurations and the cache of namespaces.
const BASE: &str = "base";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] = &[BASE];

/// Runs the process until it is ended.
pub async fn run(component: &Component, credentials: &Credentials) -> Result<(), RunError> {
    let (client, address) = (credentials.client(BASE).await?, component.serve_address);
    let server = Server::new(client.clone(), &component.namespace, "base-authority", vec![address.ip().to_string()]);
    let namespaces = Arc::new(Namespaces::new(1));

    let router = Router::new().layer(DefaultBodyLimit::max(webhook::BODY_LIMIT));
    let lead = async |reporter: &Reporter| {
        reporter.report(Health::Working("Running".into()));
        std::future::pending().await
    };
    tokio::select! {
        () = namespaces::follow(&namespaces, &client) => Ok(()),
        served = server.serve(address, router, namespaces.synced()) => served,
        ran = component.run(Name::Base, client.clone(), server.listening(), lead) => ran,
    }
}
