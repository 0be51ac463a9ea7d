//! What the supervisor does for hosted clusters: it offers their images, and runs their NodePools' machines on its own
//! nodes' network. Until there is a HostedCluster it watches nothing else.

mod node;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use garboard_api::hypershift::HostedCluster;
use garboard_cluster::cache::{Cache, Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{Client, Guest, keep_in};
use garboard_host::files;
use garboard_hosted::NAMESPACE;
use garboard_hosted::guest::POOL_LABEL;
use garboard_hosted::handoff::{self, Berth, CLOUD_KEY, Contact, Handoff, MACHINES_KEY, Machine};
use garboard_hosted::object::{self, ASIDE, Kind};
use garboard_hosted::site::Local;
use garboard_machines::addressing::Addressing;
use garboard_machines::local::KIND_LABEL;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::PartialObjectMeta;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::cloud::Keys;
use super::registrar::{self, Member};
use super::{GUESTS, Ground, REGISTRAR, Shared};
use crate::image_store::table::Table;
use crate::roster::guest_name;
use crate::snapshot::NodeState;
use crate::{Error, ImageStore};

const RETRY: Duration = Duration::from_secs(2);
/// For the certificates that open the instance API.
const RENEWAL_CHECK: Duration = Duration::from_secs(3600);

/// By their HostedClusters' UIDs.
pub(super) type Wishes = BTreeMap<String, Handoff>;
/// By slot, for as long as anything is left of them.
pub(super) type GuestNodes = BTreeMap<u32, GuestNode>;

#[derive(Clone, Default, PartialEq)]
pub(super) struct GuestNode {
    pub berth: Berth,
    pub state: NodeState,
}

#[derive(Default)]
pub(super) struct Guests {
    /// Nothing until the cluster has been read, so that no machine is taken for unwanted.
    pub wishes: watch::Sender<Option<Wishes>>,
    pub nodes: watch::Sender<GuestNodes>,
}

impl Guests {
    /// Returns only if it cannot begin.
    pub async fn serve(&self, ground: &Ground, shared: Shared<'_>) -> Result<Infallible, Error> {
        let (client, clusters) = (shared.client(GUESTS).await?, Cache::<BTreeMap<Key, String>>::new(1));
        let uid = |cluster: PartialObjectMeta<HostedCluster>| cluster.metadata.uid;
        let serve = async {
            clusters.synced().await;
            let mut touches = clusters.subscribe();
            while clusters.read().is_empty() {
                self.wishes.send_replace(Some(Wishes::new()));
                touches.next().await;
            }
            tokio::join!(
                offer(&client, ground, shared),
                self.converse(&client, &clusters, shared),
                self.register(ground, shared)
            );
        };
        tokio::join!(
            clusters
                .feed(|| changes(Api::all(client.clone()), Config::default(), uid), |change, all| change.apply(all)),
            serve
        );
        std::future::pending().await
    }

    /// Takes in what the controller asks for, and answers in the same Secrets.
    async fn converse(&self, client: &Client, clusters: &Cache<BTreeMap<Key, String>>, shared: Shared<'_>) {
        let (api, secrets) =
            (Api::<Secret>::namespaced(client.clone(), NAMESPACE), Cache::<BTreeMap<Key, Value>>::new(1));
        let open =
            || changes(api.clone(), Config::default().labels(ASIDE), |secret| Some(json!({ "data": secret.data })));
        let follow = async {
            secrets.synced().await;
            let (mut of_secrets, mut of_clusters, mut nodes) =
                (secrets.subscribe(), clusters.subscribe(), self.nodes.subscribe());
            loop {
                let secret = |uid: &String| {
                    Some((uid.clone(), secrets.read().get(&(NAMESPACE.into(), handoff::id(uid).name))?.clone()))
                };
                let held = Vec::from_iter(clusters.read().values().filter_map(secret));
                // While a cluster exists, a Secret that is lost takes no machine with it.
                let wish = |uid: &String| {
                    let told =
                        held.iter().find(|(other, _)| other == uid).and_then(|(_, secret)| Handoff::read(secret));
                    Some((uid.clone(), told.or_else(|| self.wish(uid, |former| Some(former.clone())))?))
                };
                let wishes = Some(clusters.read().values().filter_map(wish).collect());
                self.wishes.send_if_modified(|former| std::mem::replace(former, wishes.clone()) != wishes);
                let mut pause = RENEWAL_CHECK;
                for (uid, secret) in &held {
                    if let Err(error) = self.answer(&api, uid, secret, shared).await {
                        tracing::warn!("cannot answer the hosted cluster {uid}: {error}");
                        pause = RETRY;
                    }
                }
                tokio::select! {
                    _ = of_secrets.next() => {}
                    _ = of_clusters.next() => {}
                    _ = nodes.changed() => {}
                    () = sleep(pause) => {}
                }
            }
        };
        tokio::join!(secrets.feed(open, |change, all| change.apply(all)), follow);
    }

    async fn answer(&self, api: &Api<Secret>, uid: &str, secret: &Value, shared: Shared<'_>) -> Result<(), Error> {
        let said = |key| object::text(Kind::SECRET, secret, key);
        let machine = |(slot, GuestNode { berth, state }): (&u32, &GuestNode)| {
            let name = guest_name(*slot);
            let lack =
                state.report.as_ref().map_or_else(|| state.process.complaint(&name), |report| report.lack(&name));
            (berth.cluster == uid).then(|| Machine {
                pool: berth.pool.clone(),
                lack: state.unremoved.clone().or(lack),
                name,
            })
        };
        let mut answers = vec![(MACHINES_KEY, json!(Vec::from_iter(self.nodes.borrow().iter().filter_map(machine))))];
        if Handoff::read(secret).is_some_and(|wish| wish.contact.has_cloud) {
            let former = said(CLOUD_KEY).and_then(|text| serde_json::from_str(&text).ok());
            answers.push((CLOUD_KEY, json!(Keys::for_guest(&shared.layout.folder, uid, former)?)));
        }
        let news = answers
            .into_iter()
            .map(|(key, answer)| (key, answer.to_string()))
            .filter(|(key, text)| said(key).as_ref() != Some(text));
        let news = BTreeMap::from_iter(news.map(|(key, text)| (key, STANDARD.encode(text))));
        if !news.is_empty() {
            let (name, patch) = (handoff::id(uid).name, Patch::Merge(json!({ "data": news })));
            api.patch(&name, &PatchParams::default(), &patch).await.map_err(Error::system("write its Secret"))?;
        }
        Ok(())
    }

    fn wish<T>(&self, uid: &str, part: impl FnOnce(&Handoff) -> Option<T>) -> Option<T> {
        part(self.wishes.borrow().as_ref()?.get(uid)?)
    }

    /// Returns once the guest is gone, or is reached in another way.
    async fn until_contact_ends(&self, uid: &str, contact: &Contact) {
        let has_ended =
            |all: &Option<Wishes>| all.as_ref().and_then(|all| all.get(uid)).is_none_or(|it| it.contact != *contact);
        drop(self.wishes.subscribe().wait_for(has_ended).await);
    }

    /// Runs a registrar for each guest, from when it first has a pool.
    async fn register(&self, ground: &Ground, shared: Shared<'_>) {
        let (mut wishes, mut served, mut running) = (self.wishes.subscribe(), BTreeSet::new(), FuturesUnordered::new());
        loop {
            for (uid, wish) in wishes.borrow_and_update().iter().flatten().filter(|(_, wish)| !wish.pools.is_empty()) {
                let (uid, contact) = (uid.clone(), wish.contact.clone());
                if served.insert(uid.clone()) {
                    running.push(async move {
                        tokio::select! {
                            () = self.until_contact_ends(&uid, &contact) => {}
                            Err(error) = self.register_one(&uid, &contact, ground, shared) => {
                                tracing::warn!("cannot register the nodes of the hosted cluster {uid}: {error}");
                                sleep(RETRY).await;
                            }
                        }
                        uid
                    });
                }
            }
            tokio::select! {
                Some(uid) = running.next() => drop(served.remove(&uid)),
                _ = wishes.changed() => {}
            }
        }
    }

    async fn register_one(
        &self,
        uid: &str,
        contact: &Contact,
        ground: &Ground,
        shared: Shared<'_>,
    ) -> Result<Infallible, Error> {
        let path = shared.layout.folder.run(&format!("registrar-{uid}.kubeconfig"));
        node::give_identity(contact, &path, &format!("system:garboard:{REGISTRAR}"), None)?;
        let guest = Guest::connect(&path).await.map_err(Error::system("call a guest"))?;
        files::remove(&path)?;
        let addressing = Addressing { machines: ground.addressing.machines, ..contact.addressing };
        let members = |nodes: &GuestNodes| {
            let member = |(slot, node): (&u32, &GuestNode)| {
                let labels =
                    self.wish(uid, |wish| Some(wish.pools.get(&node.berth.pool)?.labels.clone())).unwrap_or_default();
                (guest_name(*slot), Member { labels, ..Member::new(&addressing, *slot, Some(&node.state)) })
            };
            nodes.iter().filter(|(_, node)| node.berth.cluster == uid).map(member).collect()
        };
        Ok(registrar::keep(
            &guest.client(),
            &format!("{KIND_LABEL}=real,{POOL_LABEL}"),
            self.nodes.subscribe(),
            members,
        )
        .await)
    }
}

/// Keeps the default release of hosted clusters published, once the nodes have its images.
async fn offer(client: &Client, ground: &Ground, shared: Shared<'_>) {
    let (folder, version) = (&shared.layout.folder, shared.record.kubernetes.openshift());
    shared.until(|snapshot| snapshot.has_system_images).await;
    let assemble = async || {
        ImageStore::of(folder).ensure_plane_images(&shared.layout.programs, &ground.programs).await?;
        Ok::<_, Error>(Table::read(folder)?.release(version.clone()).images().clone())
    };
    let images = loop {
        match assemble().await {
            Ok(images) => break images,
            Err(error) => tracing::warn!("cannot offer the images of hosted control planes: {error}"),
        }
        sleep(5 * RETRY).await;
    };
    let site = json!(Local { version, images, hub: ground.addressing.hub() }).to_string();
    keep_in::<ConfigMap>(client, NAMESPACE, Local::CONFIG_MAP, stream::iter([json!({ "data": { Local::KEY: site } })]))
        .await;
}
