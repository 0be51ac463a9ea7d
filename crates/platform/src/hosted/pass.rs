//! One pass over one hosted cluster: read, plan, write, report.

use std::sync::Arc;
use std::time::Duration;

use garboard_api::hypershift::{ApiEndpoint, HostedCluster, HostedClusterStatus, NodePool};
use garboard_cluster::cache::Key;
use garboard_cluster::{Backoff, Management};
use garboard_hosted::object::{Id, Kind, Live, OWNER, Place};
use garboard_hosted::pause::Pause;
use garboard_hosted::pools::{Host, PoolRelease};
use garboard_hosted::release::{DEFAULT, Pinned};
use garboard_hosted::site::Site;
use garboard_hosted::status::{self, Findings};
use garboard_hosted::{Fault, NAMESPACE, Plan, Plane, Settings, claim, handoff, shared, teardown};
use jiff::Timestamp;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::mint::Minter;
use super::releases::Releases;
use super::store::{Error, Store, typed};
use super::{IDLE, pools};

/// A Service gets its port, then certificates can name that, then there is nothing left to write.
const MOST_ROUNDS: usize = 4;
const KNOCKS: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
const CONNECT: Duration = Duration::from_secs(2);

/// What lasts from one pass over a cluster to the next.
pub(super) struct Memory {
    /// The namespace of its control plane, and its UID.
    pub known_as: [String; 2],
    releases: Releases,
    last_failure: Option<String>,
    /// Between tries of an endpoint that takes no connection.
    knocks: Backoff,
}

impl Memory {
    pub fn new(news: &Arc<Notify>) -> Self {
        Self { known_as: Default::default(), releases: Releases::new(news), last_failure: None, knocks: KNOCKS }
    }
}

pub(super) struct Pass<'a> {
    pub management: &'a Management,
    pub store: &'a Store,
    pub site: Site,
    pub memory: &'a mut Memory,
}

/// A cluster, as far as a pass has read and changed it.
struct State {
    id: Id,
    /// Empty while it has none.
    namespace: String,
    live: Live,
    pools: Vec<(NodePool, PoolRelease)>,
    release: Option<Pinned>,
    is_reading_release: bool,
    plan: Option<Plan>,
    fault: Option<Fault>,
}

/// When the next pass is due if nothing stirs. Nothing if the cluster is gone.
type Due = Option<Duration>;

impl Pass<'_> {
    /// An error has been reported, and calls for another pass soon.
    pub async fn run(mut self, (namespace, name): &Key) -> Result<Due, ()> {
        let id = Id::new(Kind::CLUSTER, namespace, name);
        let outcome = self.read_and_tend(&id).await;
        let failure = outcome.as_ref().err().filter(|error| !error.is_lost_race()).map(ToString::to_string);
        if let Some(failure) = failure.as_ref().filter(|_| failure != self.memory.last_failure) {
            tracing::warn!("cannot look after {id}: {failure}");
        }
        self.memory.last_failure = failure;
        outcome.map_err(drop)
    }

    async fn read_and_tend(&mut self, id: &Id) -> Result<Due, Error> {
        let (cluster, pools) = tokio::try_join!(async { Ok(self.store.get(id).await?) }, pools::list(self.store, id))?;
        let Some(cluster) = cluster else {
            for pool in &pools {
                pools::tend(self.store, pool, &None, None).await?;
            }
            return Ok(None);
        };
        let mut cluster: HostedCluster = typed(id, cluster)?;
        let is_deleted = cluster.metadata.deletion_timestamp.is_some();
        if let Some(patch) = claim::first_patch(&cluster).filter(|_| !is_deleted) {
            cluster = typed(id, self.store.merge(id, &patch).await?)?;
        }
        let uid = claim::uid(&cluster);
        let own = self.store.list(Kind::NAMESPACE, "", &format!("{OWNER}={uid}")).await?.into_iter().next();
        let namespace = own.map(|(id, _)| id.name).unwrap_or_default();
        self.memory.known_as = [namespace.clone(), uid.into()];
        let live = self.read(&cluster, &namespace).await?;
        let mut state = State {
            id: id.clone(),
            release: Pinned::recorded(Place { namespace: &namespace, owner: uid }, &live),
            pools: pools.iter().map(|pool| (pool.clone(), None)).collect(),
            namespace,
            live,
            is_reading_release: false,
            plan: None,
            fault: None,
        };
        if let Some(patch) = teardown::release_machines(&cluster, &pools, &state.live) {
            let id = handoff::id(uid);
            state.live.0.insert(id.clone(), self.store.merge(&id, &patch).await?);
        }
        if is_deleted { self.tear_down(&cluster, &pools, &state).await } else { self.tend(&cluster, state).await }
    }

    async fn read(&self, cluster: &HostedCluster, namespace: &str) -> Result<Live, Error> {
        let namespaces = [Some(namespace).filter(|it| !it.is_empty()), shared::is_tenant(cluster).then_some(NAMESPACE)];
        Ok(self.store.read(&Vec::from_iter(namespaces.into_iter().flatten()), Plane::outside(cluster)).await?)
    }

    async fn tend(&mut self, cluster: &HostedCluster, mut state: State) -> Result<Due, Error> {
        let now = Timestamp::now();
        let pause = Pause::of(cluster.spec.paused_until.as_deref(), now);
        let (mut due, mut outcome) = (IDLE, Ok(()));
        match Settings::check(cluster, &state.live) {
            Err(fault) => state.fault = Some(fault),
            Ok(settings) => {
                due = due.min(settings.life.validity.mul_f64(settings.life.renewal / 4.0).unsigned_abs());
                if !pause.holds() {
                    outcome = self.reconcile(&settings, &mut state, now).await;
                }
                self.read_pool_releases(&settings, &mut state);
            }
        }
        self.memory.releases.forget_others();
        if outcome.as_ref().is_err_and(Error::is_lost_race) {
            return outcome.map(|()| None);
        }
        let failure = outcome.as_ref().err().map(ToString::to_string);
        let is_reachable = self.report(cluster, &state, failure.as_deref(), now).await?;
        outcome?;

        let pauses =
            state.pools.iter().map(|(pool, _)| Pause::of(pool.spec.paused_until.as_deref(), now)).chain([pause]);
        let ends = pauses.filter_map(Pause::end).map(|end| end.duration_since(now).unsigned_abs());
        match is_reachable {
            true => self.memory.knocks.reset(),
            false => due = due.min(self.memory.knocks.fail()),
        }
        Ok(ends.chain([due]).min())
    }

    async fn reconcile(&mut self, settings: &Settings<'_>, state: &mut State, now: Timestamp) -> Result<(), Error> {
        let cluster = settings.cluster;
        if state.namespace.is_empty() {
            state.namespace = self.claim_namespace(cluster).await?;
            self.memory.known_as[0].clone_from(&state.namespace);
            state.live = self.read(cluster, &state.namespace).await?;
        }
        if settings.has_snapshot() {
            self.site.roots = crate::system_roots();
        }
        self.settle_release(settings, state).await?;
        self.read_pool_releases(settings, state);
        let Some(release) = &state.release else { return Ok(()) };
        let place = Place { namespace: &state.namespace, owner: claim::uid(cluster) };
        for _ in 0..MOST_ROUNDS {
            let plane =
                Plane { settings, place, release, pools: &state.pools, site: &self.site, live: &state.live, now };
            let plan = match garboard_hosted::plan(&plane, &Minter(now)) {
                Ok(plan) => state.plan.insert(plan),
                Err(fault) => {
                    state.fault = Some(fault);
                    break;
                }
            };
            if !self.store.converge(&plan.write, &mut state.live).await? {
                for id in &plan.stale {
                    self.store.delete(id, state.live.get(id)).await?;
                }
                break;
            }
        }
        Ok(())
    }

    /// Creating it is what claims a name, so of two clusters that race only one gets it.
    async fn claim_namespace(&self, cluster: &HostedCluster) -> Result<String, Error> {
        let mut last = Id::new(Kind::NAMESPACE, "", "");
        for name in claim::namespaces(cluster) {
            let wanted = claim::namespace(cluster, &name);
            match self.store.get(&wanted.id).await? {
                Some(live) if !claim::may_adopt(cluster, &live) => last = wanted.id,
                live => {
                    let mut live = Live(live.map(|live| (wanted.id.clone(), live)).into_iter().collect());
                    return self.store.converge(&[wanted], &mut live).await.map(|_| name);
                }
            }
        }
        Err(Error::Object(last.into(), "is somebody else's; create the cluster again"))
    }

    /// Leaves in `state` the release to run: the spec's if that can be had, and otherwise the one that it has.
    async fn settle_release(&mut self, settings: &Settings<'_>, state: &mut State) -> Result<(), Error> {
        let (requested, place) = (
            &settings.cluster.spec.release.image,
            Place { namespace: &state.namespace, owner: claim::uid(settings.cluster) },
        );
        let is_whole = |release: &Pinned, live: &Live| release.part_ids(place).iter().all(|id| live.0.contains_key(id));
        let read = match &state.release {
            _ if requested == DEFAULT => None,
            Some(release) if release.requested == *requested && is_whole(release, &state.live) => return Ok(()),
            _ => {
                let read = self.memory.releases.ask(self.management, settings, (requested.clone(), true));
                state.is_reading_release = read.is_none();
                let Some(read) = read else { return Ok(()) };
                Some(read)
            }
        };
        let (pinned, parcel) = match read.as_deref() {
            None => (Pinned::of_site(&self.site), &[][..]),
            Some(Ok(read)) => (Ok(read.pinned.clone()), &read.parcel[..]),
            Some(Err(fault)) => (Err(fault.clone()), &[][..]),
        };
        match pinned.and_then(|pinned| pinned.admit(state.release.as_ref(), settings, &self.site)) {
            Ok(release) => {
                for part in release.split(place, parcel).filter(|part| !state.live.0.contains_key(&part.id)) {
                    self.store.converge(&[part], &mut Live::default()).await?;
                }
                state.release = Some(release);
            }
            Err(fault) => state.fault = Some(fault),
        }
        Ok(())
    }

    fn read_pool_releases(&mut self, settings: &Settings<'_>, state: &mut State) {
        for (pool, known) in &mut state.pools {
            let image = &pool.spec.release.image;
            let version =
                |read: Result<&Pinned, &Fault>| read.map(|it| it.version.clone()).map_err(|it| it.message.clone());
            *known = match state.release.as_ref().filter(|own| [&own.requested, &own.image].contains(&image)) {
                Some(own) => Some(version(Ok(own))),
                None if image == DEFAULT => Some(version(Pinned::of_site(&self.site).as_ref())),
                None => {
                    let read = self.memory.releases.ask(self.management, settings, (image.clone(), false));
                    read.map(|read| version(read.as_ref().as_ref().map(|read| &read.pinned)))
                }
            };
        }
    }

    /// Writes every status. Returns whether the endpoint could be reached, or did not have to be.
    async fn report(
        &self,
        cluster: &HostedCluster,
        state: &State,
        failure: Option<&str>,
        now: Timestamp,
    ) -> Result<bool, Error> {
        let (place, live) = (Place { namespace: &state.namespace, owner: claim::uid(cluster) }, &state.live);
        let findings = Findings {
            cluster,
            place,
            live,
            release: state.release.as_ref(),
            is_reading_release: state.is_reading_release,
            plan: state.plan.as_ref(),
            fault: state.fault.as_ref(),
            failure,
            unreachable: None,
            now,
        };
        let mut status = findings.status();
        let turns_available =
            status::holds(Some(&status), "Available") && !status::holds(cluster.status.as_ref(), "Available");
        let unreachable = match status.control_plane_endpoint.as_ref().filter(|_| turns_available) {
            Some(endpoint) => knock(endpoint).await.err(),
            None => None,
        };
        if unreachable.is_some() {
            status = Findings { unreachable: unreachable.as_deref(), ..findings }.status();
        }
        self.write_status(cluster, state, &status).await?;

        let id = Id::new(Kind::CONTROL_PLANE, place.namespace, &state.id.name);
        let (mut plane, paused) = (live.get(&id).clone(), json!(cluster.spec.paused_until));
        if plane.is_object() && plane["spec"]["pausedUntil"] != paused {
            plane = self.store.merge(&id, &json!({ "spec": { "pausedUntil": paused } })).await?;
        }
        if let Some(plane) = status::mirrored(&status, plane) {
            self.store.replace_status(&id, &plane).await?;
        }
        let report = &status::report(cluster, place, live);
        let host = Host { uid: place.owner, version: state.release.as_ref().map(|it| &it.version), report, live };
        for (pool, release) in &state.pools {
            pools::tend(self.store, pool, release, Some(host)).await?;
        }
        Ok(unreachable.is_none())
    }

    async fn write_status(
        &self,
        cluster: &HostedCluster,
        state: &State,
        status: &HostedClusterStatus,
    ) -> Result<(), Error> {
        if cluster.status.as_ref() != Some(status) {
            let cluster = HostedCluster { status: Some(status.clone()), ..cluster.clone() };
            self.store.replace_status(&state.id, &json!(cluster)).await?;
        }
        Ok(())
    }

    async fn tear_down(&self, cluster: &HostedCluster, pools: &[NodePool], state: &State) -> Result<Due, Error> {
        let host = Host { uid: claim::uid(cluster), version: None, report: &Default::default(), live: &state.live };
        for pool in pools.iter().filter(|pool| pool.metadata.deletion_timestamp.is_some()) {
            pools::hold(self.store, pool, Some(host)).await?;
        }
        let namespace = Some(state.namespace.as_str()).filter(|name| !name.is_empty());
        let Some(stage) = teardown::next(cluster, pools, namespace, &state.live) else {
            if let Some(patch) = claim::finalizer_patch(&cluster.metadata, false) {
                self.store.merge(&state.id, &patch).await?;
            }
            return Ok(None);
        };
        for id in &stage.delete {
            let Some(live) = self.store.get(id).await? else { continue };
            if let Some(patch) = teardown::last_word(id, &live) {
                self.store.merge(id, &patch).await?;
            }
            self.store.delete(id, &live).await?;
        }
        self.write_status(cluster, state, &status::leaving(cluster, stage.subject, Timestamp::now())).await?;
        Ok(Some(IDLE))
    }
}

/// Available has to mean that a client gets through.
async fn knock(ApiEndpoint { host, port, .. }: &ApiEndpoint) -> Result<(), String> {
    let connect = TcpStream::connect((host.as_str(), u16::try_from(*port).unwrap_or_default()));
    let outcome = tokio::time::timeout(CONNECT, connect).await.unwrap_or_else(|late| Err(late.into()));
    outcome
        .map(drop)
        .map_err(|_| format!("{host}:{port} takes no connection from the management cluster's platform process"))
}
