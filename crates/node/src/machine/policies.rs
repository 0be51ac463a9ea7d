//! Enforces NetworkPolicy on a node, under kube-proxy's identity. Pods are watched only while there is a policy.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use garboard_cluster::cache::{Cache, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{Backoff, Client};
use garboard_host::{files, process};
use garboard_machines::network_policy::{self, Node, Pod, World};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::Api;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;
use tokio::time::sleep;

use super::{Machine, Report, paths};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));

async fn load(rules: &str) -> io::Result<()> {
    process::run(Path::new("nft"), &["--file", "-"], rules).await.map(drop)
}

/// Keeps the pods of a node that has had policies from getting ahead of them.
pub(super) async fn close_if_on(Machine { slot, addressing, .. }: &Machine) -> io::Result<()> {
    if Path::new(paths::HAS_POLICIES).exists() {
        load(&network_policy::closed_rules(addressing.pods_of(*slot))).await
    } else {
        Ok(())
    }
}

/// Never returns.
pub(super) async fn keep_enforced(machine: &Machine, mut reports: watch::Receiver<Report>) {
    drop(reports.wait_for(|report| report.has_client_certificate).await);
    let mut retry = RETRY;
    loop {
        if let Err(cause) = enforce(machine).await {
            tracing::warn!("cannot enforce NetworkPolicies: {cause}");
        }
        sleep(retry.fail()).await;
    }
}

async fn enforce(machine: &Machine) -> Result<(), Box<dyn std::error::Error>> {
    let client = garboard_cluster::connect(&Path::new(paths::MAILBOX).join(paths::PROXY_KUBECONFIG)).await?;
    let policies = Cache::<World>::new(1);
    let open = || changes(Api::all(client.clone()), Config::default(), |policy: NetworkPolicy| policy.spec);
    let follow = async {
        policies.synced().await;
        let (mut touches, marker) = (policies.subscribe(), Path::new(paths::HAS_POLICIES));
        loop {
            if !policies.read().policies.is_empty() {
                files::write(marker, b"")?;
                while_any(machine, &client, &policies).await?;
            }
            if marker.exists() {
                load(&network_policy::no_rules()).await?;
                files::remove(marker)?;
            }
            touches.next().await;
        }
    };
    tokio::select! {
        () = policies.feed(open, |change, world| change.apply(&mut world.policies)) => Ok(()),
        failed = follow => failed,
    }
}

/// Keeps the rules for as long as there are `policies`.
async fn while_any(machine: &Machine, client: &Client, policies: &Cache<World>) -> io::Result<()> {
    let (peers, results) = (Cache::<World>::new(2), Results::watch()?);
    let labels = |namespace: Namespace| namespace.metadata.labels;
    let feeds = async {
        tokio::join!(
            peers.feed(
                || changes(Api::all(client.clone()), Config::default(), Pod::read),
                |change, world| change.apply(&mut world.pods)
            ),
            peers.feed(
                || changes(Api::all(client.clone()), Config::default(), labels),
                |change, world| change.apply(&mut world.namespaces)
            ),
        )
    };
    let follow = async {
        peers.synced().await;
        let (mut touches, mut loaded) = ([policies.subscribe(), peers.subscribe()], String::new());
        loop {
            let world = World { policies: policies.read().policies.clone(), ..peers.read().clone() }
                .with_platform(&machine.addressing);
            if world.policies.is_empty() {
                return Ok(());
            }
            let node = Node {
                name: &machine.name,
                pods: machine.addressing.pods_of(machine.slot),
                attached: &Results::read(),
            };
            let rules = network_policy::rules(&world, node);
            if rules != loaded {
                load(&rules).await?;
                loaded = rules;
            }
            let [of_policies, of_peers] = &mut touches;
            tokio::select! {
                _ = of_policies.next() => {}
                _ = of_peers.next() => {}
                changed = results.changed() => changed?,
            }
        }
    };
    tokio::select! {
        _ = feeds => Ok(()),
        ended = follow => ended,
    }
}

/// The files in which containerd notes each pod's address.
struct Results(AsyncFd<OwnedFd>);

impl Results {
    fn watch() -> io::Result<Self> {
        let watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(
            &watcher,
            paths::CNI_RESULTS,
            WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO | WatchFlags::DELETE,
        )?;
        #[expect(deprecated, reason = "it is unsound only for a type that can swap its descriptor, unlike OwnedFd")]
        AsyncFd::new(watcher).map(Self)
    }

    async fn changed(&self) -> io::Result<()> {
        let drain = |watcher: &OwnedFd| Ok(rustix::io::read(watcher, &mut [0; 16 << 10])?);
        self.0.async_io(tokio::io::Interest::READABLE, drain).await.map(drop)
    }

    fn read() -> Vec<(String, Ipv4Addr)> {
        let files = std::fs::read_dir(paths::CNI_RESULTS).into_iter().flatten().flatten();
        files.filter_map(|file| network_policy::attachment(&std::fs::read(file.path()).ok()?)).collect()
    }
}
