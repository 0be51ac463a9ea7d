//! One watch for each kind that the releases hold, on metadata alone.

use std::collections::HashMap;
use std::hash::BuildHasher;

use futures::StreamExt;
use garboard_cluster::Client;
use garboard_cluster::watch::{self, Event};
use garboard_release::ObjectId;
use kube::Api;
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

/// While a pass runs, watches stop reading once this many changes wait.
const QUEUE: usize = 4096;

/// What a watch saw.
pub(super) enum Change {
    /// An object has this resource version now, or is gone.
    Object { id: ObjectId, version: Option<String> },
    /// A watch has begun, or begun again, and found these objects of the kind, at these resource versions.
    Listed { group: String, kind: String, versions: Versions },
}

/// Resource versions by object, both as digests: a list has every object of the kind, and few are a release's.
#[derive(Default)]
pub(super) struct Versions(HashMap<u64, u64>);

impl Versions {
    fn insert(&mut self, id: &ObjectId, version: &str) {
        self.0.insert(self.0.hasher().hash_one(id), self.0.hasher().hash_one(version));
    }

    /// Whether the object has that version, or for none whether it is absent.
    pub(super) fn agree(&self, id: &ObjectId, version: Option<&str>) -> bool {
        let digests = self.0.hasher();
        self.0.get(&digests.hash_one(id)).copied() == version.map(|version| digests.hash_one(version))
    }
}

/// Something to watch.
#[derive(Clone, Hash, PartialEq, Eq)]
pub(super) struct Target {
    pub resource: ApiResource,
    pub namespace: Option<String>,
}

pub(super) struct Watches {
    client: Client,
    running: HashMap<Target, AbortHandle>,
    tasks: JoinSet<()>,
    sender: mpsc::Sender<Change>,
    receiver: mpsc::Receiver<Change>,
}

impl Watches {
    pub(super) fn new(client: Client) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUE);
        Self { client, running: HashMap::new(), tasks: JoinSet::new(), sender, receiver }
    }

    /// Starts and stops watches so that they cover `targets`. A kind in several namespaces is watched in all.
    pub(super) fn cover<'a>(&mut self, targets: impl IntoIterator<Item = &'a Target>) {
        let mut scopes: HashMap<&ApiResource, Option<&String>> = HashMap::new();
        for Target { resource, namespace } in targets {
            let scope = scopes.entry(resource).or_insert(namespace.as_ref());
            *scope = scope.filter(|scope| Some(*scope) == namespace.as_ref());
        }
        let is_wanted = |target: &Target| scopes.get(&target.resource) == Some(&target.namespace.as_ref());
        self.running.extract_if(|target, _| !is_wanted(target)).for_each(|(_, watch)| watch.abort());
        while self.tasks.try_join_next().is_some() {}
        for (resource, namespace) in scopes {
            let target = Target { resource: resource.clone(), namespace: namespace.cloned() };
            self.running
                .entry(target.clone())
                .or_insert_with(|| self.tasks.spawn(forward(self.client.clone(), target, self.sender.clone())));
        }
    }

    /// Waits for one change, and returns all that there are.
    pub(super) async fn changes(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        self.receiver.recv_many(&mut changes, QUEUE).await;
        changes
    }
}

async fn forward(client: Client, Target { resource, namespace }: Target, changes: mpsc::Sender<Change>) {
    let api: Api<PartialObjectMeta<DynamicObject>> = match &namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    let id = |object: &PartialObjectMeta| {
        let [namespace, name] =
            [&object.metadata.namespace, &object.metadata.name].map(|text| text.as_deref().unwrap_or(""));
        ObjectId::new(&resource.group, &resource.kind, namespace, name)
    };
    let mut events = watch::follow(api, watch::Config::default());
    let mut listed = Versions::default();
    while let Some(event) = events.next().await {
        let change = match event {
            Event::Apply(object) => Change::Object { id: id(&object), version: object.metadata.resource_version },
            Event::Delete(object) => Change::Object { id: id(&object), version: None },
            Event::InitDone => Change::Listed {
                group: resource.group.clone(),
                kind: resource.kind.clone(),
                versions: std::mem::take(&mut listed),
            },
            Event::Init => {
                listed = Versions::default();
                continue;
            }
            Event::InitApply(object) => {
                listed.insert(&id(&object), object.metadata.resource_version.as_deref().unwrap_or_default());
                continue;
            }
        };
        if changes.send(change).await.is_err() {
            return;
        }
    }
}
