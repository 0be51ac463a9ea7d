//! Simulated nodes' part in IPsec. They carry no packets, so a tunnel stands as soon as both ends can be reached.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use garboard_cluster::cache::{Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::ipsec::{CONFIG_MAP, Directive, EVIDENCE, Evidence, NAMESPACE};
use garboard_machines::local::KIND_LABEL;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::PatchParams;
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use tokio::time::{sleep, timeout};

use super::follow::annotation;
use crate::queue::unless_overtaken;
use crate::simulated::UNREACHABLE;

const AT_ONCE: usize = 8;
const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
/// The watch brings back each write, and a pass for each would take quadratic time.
const GATHER: Duration = Duration::from_millis(30);

type Nodes = Api<PartialObjectMeta<Node>>;

#[derive(PartialEq)]
struct Seen {
    uid: String,
    is_reachable: bool,
    evidence: Option<Evidence>,
}

fn see(node: PartialObjectMeta<Node>) -> Option<Seen> {
    Some(Seen {
        uid: node.uid()?,
        is_reachable: node.annotations().get(UNREACHABLE).is_none_or(|value| value != "true"),
        evidence: node.annotations().get(EVIDENCE).and_then(|text| Evidence::read(text)),
    })
}

fn read(stored: ConfigMap) -> Option<Directive> {
    Directive::read(&stored.data?).ok()
}

/// Has every simulated node follow the directive, for ever. Nodes are watched from when IPsec is first switched on.
pub async fn run(client: Client) {
    let (nodes, stored) = (Nodes::all(client.clone()), Api::<ConfigMap>::namespaced(client, NAMESPACE));
    let mut directives =
        changes(stored.clone(), Config::default().fields(&format!("metadata.name={CONFIG_MAP}")), read);
    let mut watched = BTreeMap::new();
    while !watched.values().any(|directive: &Directive| directive.supersedes(None)) {
        directives.next().await.map(|change| change.apply(&mut watched));
    }

    let mut node_changes = changes(nodes.clone(), Config::default().labels(&format!("{KIND_LABEL}=simulated")), see);
    let (mut seen, mut held, mut retry, mut pause) = (BTreeMap::new(), None, RETRY, None);
    loop {
        let mut stirred = async || {
            loop {
                tokio::select! {
                    _ = directives.next() => break,
                    Some(change) = node_changes.next() => if change.apply(&mut seen) { break },
                }
            }
        };
        drop(timeout(pause.unwrap_or(Duration::MAX), stirred()).await);
        let mut gathered = std::pin::pin!(sleep(GATHER));
        while !gathered.is_elapsed() {
            tokio::select! {
                () = &mut gathered => {}
                () = stirred() => {}
            }
        }
        match pass(&nodes, &stored, &mut held, &mut seen).await {
            Ok(()) => (retry, pause) = (RETRY, None),
            Err(error) => {
                if pause.replace(retry.fail()).is_none() {
                    tracing::warn!("cannot simulate IPsec: {error}");
                }
            }
        }
    }
}

async fn pass(
    nodes: &Nodes,
    stored: &Api<ConfigMap>,
    held: &mut Option<Directive>,
    seen: &mut BTreeMap<Key, Seen>,
) -> Result<(), ApiError> {
    // As a real node does, it reads the directive after the Nodes.
    if let Some(directive) = stored.get_opt(CONFIG_MAP).await?.and_then(read).filter(|it| it.supersedes(held.as_ref()))
    {
        *held = Some(directive);
    }
    let due = held.as_ref().map(|directive| news(directive, seen)).unwrap_or_default();
    let write = |(name, uid, evidence): (String, String, Evidence)| async move {
        let written = nodes.patch(&name, &PatchParams::default(), &annotation(&uid, &evidence)).await;
        unless_overtaken(written).map(|()| (name, evidence))
    };
    let (mut writes, mut outcome) = (stream::iter(due).map(write).buffer_unordered(AT_ONCE), Ok(()));
    while let Some(written) = writes.next().await {
        match written {
            Ok((name, evidence)) => {
                drop(seen.entry((String::new(), name)).and_modify(|it| it.evidence = Some(evidence)))
            }
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

/// The name, UID and new evidence of each node that has something to say. Unlike a mesh for each, this is one walk.
fn news(directive: &Directive, seen: &BTreeMap<Key, Seen>) -> Vec<(String, String, Evidence)> {
    let (mut members, mut unreachable) = (BTreeMap::new(), Vec::new());
    for seat in directive.seats.iter().filter(|seat| seat.is_simulated) {
        let name = seat.member.name.as_str();
        match seen.get(&(String::new(), name.into())).filter(|node| node.uid == seat.uid && node.is_reachable) {
            Some(_) => drop(members.insert(name, Evidence::of_member(&directive.head, unreachable.iter().copied()))),
            None => unreachable.push(name),
        }
    }
    let news = seen.iter().filter(|(_, node)| node.is_reachable).filter_map(|((_, name), node)| {
        let evidence = members.remove(name.as_str()).unwrap_or_else(|| Evidence::of_outsider(&directive.head));
        (node.evidence.as_ref() != Some(&evidence)).then(|| (name.clone(), node.uid.clone(), evidence))
    });
    news.collect()
}
