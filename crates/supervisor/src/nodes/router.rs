//! Serves Routes: HAProxy in the hub, reached from the host's loopback through a relay. It starts with the first Route.
//!
//! ```text
//! Routes, EndpointSlices ─▶ World ─▶ configure ─▶ HAProxy
//!                                        └─ once loaded ─▶ report ─▶ each Route's status
//! ```

mod haproxy;
pub(super) mod names;
mod reporting;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use futures::stream;
use garboard_api::route::Route;
use garboard_cluster::cache::{Cache, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{Client, keep_in};
use garboard_host::pki::Subject;
use garboard_host::{files, supervise};
use garboard_routes::endpoints::Slice;
use garboard_routes::haproxy::{Files, Settings};
use garboard_routes::world::{Seen, Verdicts, World, plan};
use garboard_routes::{Entry, Rejection};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::core::DeserializeGuard;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::haproxy::Haproxy;
use self::reporting::report;
use super::hub::Hub;
use super::{ROUTER, Shared, relay};
use crate::Error;
use crate::snapshot::RouterState;

/// Its name in `status` and `logs`.
pub(crate) const NAME: &str = "router";
/// The name of the authority of its default certificate, among the cluster's keys.
pub(crate) const AUTHORITY: &str = "ingress-ca";

const RETRY: Duration = Duration::from_secs(2);
/// For the default certificate's renewal.
const RESYNC: Duration = Duration::from_secs(3600);
/// Certificates that change during a vetting are vetted too, but one that never rests cannot hold up all Routes.
const VETTING_ROUNDS: usize = 8;

fn change(shared: Shared<'_>, change: impl FnOnce(&mut RouterState)) {
    shared.snapshot.send_modify(|snapshot| change(snapshot.router.get_or_insert_default()));
}

/// 80 and 443, or else the first free pair from 8080 and 8443.
async fn listen() -> io::Result<[TcpListener; 2]> {
    let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    for (http, https) in [(80, 443)].into_iter().chain((0..100).map(|step| (8080 + step, 8443 + step))) {
        if let (Ok(http), Ok(https)) = (bind(http).await, bind(https).await) {
            return Ok([http, https]);
        }
    }
    Ok([bind(0).await?, bind(0).await?])
}

/// The default certificate with its key, and its authority.
fn identity(shared: Shared<'_>) -> Result<(String, String), Error> {
    let (store, now, host) = (shared.layout.folder.pki(), Timestamp::now(), format!("*.{}", shared.layout.domain));
    let authority = store.ensure_authority(AUTHORITY, now)?;
    let subject = Subject { name: NAME.into(), group: None, hosts: vec![host], is_client: false };
    let pair = store.ensure_leaf("router-serving", &subject, &authority, now)?;
    Ok((pair.certificate + &pair.key, authority.certificate))
}

pub(super) async fn serve(hub: &Hub, shared: Shared<'_>) -> Result<Infallible, Error> {
    let [http, https] = listen().await.map_err(Error::system("listen for Routes"))?;
    let ports = [&http, &https].map(|listener| listener.local_addr().map_or(0, |address| address.port()));
    change(shared, |router| (router.domain, router.ports) = (shared.layout.domain.clone(), ports));
    let published = json!({ "data": { "ca-bundle.crt": identity(shared)?.1 } });
    let (client, to) = (shared.client(ROUTER).await?, |port| SocketAddrV4::new(hub.addressing.router(), port).into());
    let publish =
        keep_in::<ConfigMap>(&client, "openshift-config-managed", "default-ingress-cert", stream::iter([published]));
    tokio::select! {
        _ = async { tokio::join!(publish, follow(&client, hub, shared, ports)) } => std::future::pending().await,
        never = relay::to(http, to(80)) => Ok(never),
        never = relay::to(https, to(443)) => Ok(never),
    }
}

async fn follow(client: &Client, hub: &Hub, shared: Shared<'_>, ports: [u16; 2]) {
    let (world, domain) = (Cache::<World>::new(3), &shared.layout.domain);
    let see = |route: DeserializeGuard<Route>| {
        let route =
            route.0.inspect_err(|error| tracing::warn!("a Route is unreadable, and not served: {error}")).ok()?;
        Seen::read(route, domain)
    };
    let routes = world.feed(
        || changes(Api::all(client.clone()), Config::default(), see),
        |change, world| change.apply(&mut world.routes),
    );
    let rest = async {
        let mut touches = world.subscribe();
        while world.read().routes.is_empty() {
            touches.next().await;
        }
        // Not the hub or the host, which have the cluster's mirrors and whatever else listens there.
        let slice =
            |slice| Slice::read(slice, |address| hub.addressing.is_pod_or_node(address, shared.layout.has_cloud));
        let bundle = |map: ConfigMap| map.data?.remove("service-ca.crt");
        let (maps, named) = (
            Api::namespaced(client.clone(), "openshift-service-ca"),
            Config::default().fields("metadata.name=openshift-service-ca.crt"),
        );
        let verdicts = watch::Sender::default();
        tokio::join!(
            world.feed(
                || changes(Api::all(client.clone()), Config::default(), slice),
                |change, world| change.apply(&mut world.slices)
            ),
            world.feed(
                || changes(maps.clone(), named.clone(), bundle),
                |change, world| change.apply(&mut world.service_authority)
            ),
            run(hub, shared, (&world, ports), &verdicts),
            report(client, domain, &world, verdicts.subscribe()),
        );
    };
    tokio::join!(routes, rest);
}

async fn run(
    hub: &Hub,
    shared: Shared<'_>,
    (world, ports): (&Cache<World>, [u16; 2]),
    verdicts: &watch::Sender<Verdicts>,
) {
    let program = loop {
        match garboard_images::programs::haproxy() {
            Some(program) => break program,
            None => {
                change(shared, |router| router.fault = Some("HAProxy is missing; install the package haproxy".into()))
            }
        }
        sleep(RETRY).await;
    };
    let (haproxy, is_prepared) = (Haproxy { program, hub, shared }, watch::Sender::new(false));
    drop(files::remove(&haproxy.folder()));
    let configure = async {
        let mut configurer =
            Configurer { haproxy: &haproxy, ports, vetted: None, written: Files::new(), generation: 0 };
        world.synced().await;
        let mut touches = world.subscribe();
        loop {
            let fault = configurer
                .pass(world, &is_prepared)
                .await
                .map(|all| verdicts.send_replace(all))
                .err()
                .map(|it| it.to_string());
            let pause = fault
                .as_ref()
                .inspect(|fault| tracing::warn!("cannot serve Routes: {fault}"))
                .map_or(RESYNC, |_| RETRY);
            change(shared, |router| router.fault = fault);
            drop(timeout(pause, touches.next()).await);
        }
    };
    let supervise = async {
        drop(is_prepared.subscribe().wait_for(|is_prepared| *is_prepared).await);
        supervise::supervise(&haproxy, std::future::pending()).await;
    };
    tokio::join!(supervise, configure).0
}

struct Configurer<'a> {
    haproxy: &'a Haproxy<'a>,
    ports: [u16; 2],
    /// HAProxy's verdicts, once it has been seen to take a configuration without Routes.
    vetted: Option<BTreeMap<String, Option<Rejection>>>,
    written: Files,
    generation: u64,
}

impl Configurer<'_> {
    async fn pass(&mut self, world: &Cache<World>, is_prepared: &watch::Sender<bool>) -> io::Result<Verdicts> {
        let settings = Settings {
            address: self.haproxy.hub.addressing.router(),
            host_ports: self.ports,
            identity: identity(self.haproxy.shared).map_err(io::Error::other)?.0,
            service_authority: world.read().service_authority.values().next().cloned().unwrap_or_default(),
        };
        let vetted = match &mut self.vetted {
            Some(vetted) => vetted,
            none => none.insert(self.haproxy.vet(&settings, &[]).await?),
        };
        for _ in 0..VETTING_ROUNDS {
            let is_new = |entry: &&Entry| entry.doubt.as_ref().is_some_and(|doubt| !vetted.contains_key(doubt));
            let doubtful =
                Vec::from_iter(world.read().routes.values().flat_map(|seen| &seen.entry).filter(is_new).cloned());
            if doubtful.is_empty() {
                break;
            }
            vetted.extend(self.haproxy.vet(&settings, &Vec::from_iter(&doubtful)).await?);
        }
        let (wanted, verdicts) = plan(&world.read(), &settings, vetted);
        if wanted != self.written {
            self.generation += 1;
            self.haproxy.prepare(&self.written, &wanted, self.generation)?;
            self.written = wanted;
        }
        is_prepared.send_replace(true);
        self.haproxy.load(self.generation).await.map(|()| verdicts)
    }
}
