//! Carries out the directive on one node, and says how far that has come.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use garboard_cluster::watch::{self, Event};
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::ipsec::wanted::Wanted;
use garboard_machines::ipsec::{CONFIG_MAP, Directive, EVIDENCE, Evidence, NAMESPACE};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::{Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Datapath;

/// While a tunnel is missing or a step has failed.
const BRISK: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
/// The datapath repairs itself and renews its certificate only when it is asked.
const CALM: Duration = Duration::from_secs(5);
/// An API server that hangs must not keep the datapath from that.
const PATIENCE: Duration = Duration::from_secs(10);

type Nodes = Api<PartialObjectMeta<Node>>;

/// What is read of the node's own Node.
#[derive(PartialEq)]
struct Own {
    uid: String,
    evidence: Option<Evidence>,
}

impl Own {
    fn of(node: &PartialObjectMeta<Node>) -> Self {
        let evidence = node.annotations().get(EVIDENCE).and_then(|text| Evidence::read(text));
        Self { uid: node.uid().unwrap_or_default(), evidence }
    }
}

struct Follower<'a> {
    name: &'a str,
    nodes: Nodes,
    directives: Api<ConfigMap>,
    own: Option<Own>,
    /// The last directive that was good. While there is none, the datapath stays as the node's boot left it.
    held: Option<Directive>,
    must_read: bool,
    is_unreadable: bool,
    last_warning: String,
}

/// Keeps `datapath` as the directive has it, for ever.
pub async fn follow(client: Client, node_name: &str, mut datapath: impl Datapath) {
    let mut directives = news(Api::<PartialObjectMeta<ConfigMap>>::namespaced(client.clone(), NAMESPACE), CONFIG_MAP);
    let mut own_changes = None;
    let mut follower = Follower {
        name: node_name,
        nodes: Api::all(client.clone()),
        directives: Api::namespaced(client, NAMESPACE),
        own: None,
        held: None,
        must_read: true,
        is_unreadable: false,
        last_warning: String::new(),
    };
    let mut brisk = BRISK;
    loop {
        let pause = follower.pass(&mut datapath, &mut brisk).await;
        let needs_own = follower.own.is_none() || follower.held.is_some();
        own_changes = needs_own.then(|| own_changes.unwrap_or_else(|| news(follower.nodes.clone(), node_name)));
        let own_differs = async {
            let Some(changes) = &mut own_changes else { return std::future::pending().await };
            while changes.next().await.is_some_and(|node| node.is_some_and(|it| Some(Own::of(&it)) == follower.own)) {}
        };
        tokio::select! {
            _ = directives.next() => {
                follower.must_read = true;
                brisk.reset();
            }
            () = own_differs => follower.must_read = true,
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }
}

/// An item for each change to one object, and whenever one may have been missed. It has the object if that is known.
fn news<K>(api: Api<K>, name: &str) -> BoxStream<'static, Option<K>>
where
    K: kube::Resource + Clone + serde::de::DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let item = |event| match event {
        Event::Apply(object) => Some(Some(object)),
        Event::Delete(_) | Event::InitDone => Some(None),
        Event::Init | Event::InitApply(_) => None,
    };
    watch::follow_one(api, name).filter_map(move |event| std::future::ready(item(event))).boxed()
}

impl Follower<'_> {
    /// Returns how soon to come again if nothing changes.
    async fn pass(&mut self, datapath: &mut impl Datapath, brisk: &mut Backoff) -> Option<Duration> {
        let mut failure = None;
        if self.must_read {
            failure = patiently(self.read()).await.err().map(|error| format!("cannot read the directive: {error}"));
        }
        let (mut is_on, mut lacks_tunnels) = (false, false);
        if let Some(directive) = &self.held {
            let wanted = directive.wanted(self.name, self.own.as_ref().map(|own| own.uid.as_str()));
            let outcome = datapath.apply(&wanted).await;
            is_on = wanted != Wanted::Off;
            if let (Wanted::On(mesh), Ok(tunnels)) = (&wanted, &outcome) {
                lacks_tunnels = mesh.earlier.iter().chain(&mesh.later).any(|peer| !tunnels.contains(&peer.name));
            }
            let before = self.own.as_ref().and_then(|own| own.evidence.as_ref());
            // Its problem holds the way up. The way down needs no tunnels.
            let steered =
                datapath.has_steered(&wanted).then(|| Evidence::of_member(&directive.head, std::iter::empty()));
            let evidence = Evidence::after(&directive.head, &wanted, &outcome, steered.as_ref().or(before));
            let reported = patiently(self.report(evidence)).await;
            failure = outcome.err().or(failure).or(reported.err().map(|error| format!("cannot report: {error}")));
        } else if !self.must_read && !self.is_unreadable && self.own.as_ref().is_some_and(|own| own.evidence.is_none())
        {
            // A new local node boots closed, and this cluster has never had IPsec.
            failure = datapath.apply(&Wanted::Off).await.err();
        }
        let has_failed = failure.is_some();
        self.warn(failure);
        if has_failed || lacks_tunnels {
            return Some(brisk.fail());
        }
        brisk.reset();
        is_on.then_some(CALM)
    }

    /// The Node first: once it exists, the phase cannot move more than one step from what is read here.
    async fn read(&mut self) -> Result<(), ApiError> {
        let own = self.nodes.get_opt(self.name).await?.as_ref().map(Own::of);
        let stored = self.directives.get_opt(CONFIG_MAP).await?;
        let stored = stored.map(|stored| Directive::read(&stored.data.unwrap_or_default()));
        self.is_unreadable = matches!(stored, Some(Err(_)));
        match stored {
            Some(Ok(directive)) if directive.supersedes(self.held.as_ref()) => self.held = Some(directive),
            Some(Err(why)) => tracing::warn!("IPsec stays as it is, since ConfigMap {NAMESPACE}/{CONFIG_MAP} {why}"),
            _ => {}
        }
        (self.own, self.must_read) = (own, false);
        Ok(())
    }

    async fn report(&mut self, evidence: Evidence) -> Result<(), ApiError> {
        if let Some(own) = self.own.as_mut().filter(|own| own.evidence.as_ref() != Some(&evidence)) {
            self.nodes.patch(self.name, &PatchParams::default(), &annotation(&own.uid, &evidence)).await?;
            own.evidence = Some(evidence);
        }
        Ok(())
    }

    fn warn(&mut self, failure: Option<String>) {
        let failure = failure.unwrap_or_default();
        if !failure.is_empty() && failure != self.last_warning {
            tracing::warn!("IPsec: {failure}");
        }
        self.last_warning = failure;
    }
}

/// The UID makes the API server refuse it for a later Node of the same name.
pub(super) fn annotation(uid: &str, evidence: &Evidence) -> Patch<serde_json::Value> {
    Patch::Merge(json!({"metadata": {"uid": uid, "annotations": {EVIDENCE: evidence.text()}}}))
}

async fn patiently(request: impl Future<Output = Result<(), ApiError>>) -> Result<(), ApiError> {
    timeout(PATIENCE, request).await?
}
