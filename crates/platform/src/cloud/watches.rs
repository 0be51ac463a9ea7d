//! Watches on all that the last pass read. They hold nothing, and only say when to read again.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use garboard_cloud::object::Kind;
use garboard_cluster::Client;
use garboard_cluster::watch::{self, Config, Event};
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta};
use kube::{Api, Resource};

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: Option<String>,
    /// A label selector.
    pub labels: Option<String>,
}

impl Scope {
    pub(super) fn api<K: Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>>(
        &self,
        client: &Client,
    ) -> Api<K> {
        match self.namespace.as_str() {
            "" => Api::all_with(client.clone(), &resource(self.kind)),
            namespace => Api::namespaced_with(client.clone(), namespace, &resource(self.kind)),
        }
    }

    pub(super) fn selectors(&self) -> ListParams {
        ListParams {
            field_selector: self.name.as_ref().map(|name| format!("metadata.name={name}")),
            label_selector: self.labels.clone(),
            ..ListParams::default()
        }
    }
}

pub(super) fn resource(kind: Kind) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, "v1", kind.name), kind.plural)
}

pub(super) struct Watches {
    client: Client,
    running: BTreeMap<Scope, BoxStream<'static, ()>>,
}

impl Watches {
    pub(super) fn new(client: Client) -> Self {
        Self { client, running: BTreeMap::new() }
    }

    /// A new watch stirs once it has listed, so nothing that changed since the pass is missed.
    pub(super) fn add(&mut self, scopes: BTreeSet<Scope>) {
        for scope in scopes {
            self.running.entry(scope).or_insert_with_key(|scope| {
                let ListParams { field_selector, label_selector, .. } = scope.selectors();
                let config = Config { field_selector, label_selector, ..Config::default() };
                let events = watch::follow(scope.api::<PartialObjectMeta<DynamicObject>>(&self.client), config);
                let is_news = |event| !matches!(event, Event::Init | Event::InitApply(_));
                events.filter_map(move |event| std::future::ready(is_news(event).then_some(()))).boxed()
            });
        }
    }

    pub(super) fn keep_only(&mut self, scopes: &BTreeSet<Scope>) {
        self.running.retain(|scope, _| scopes.contains(scope));
    }

    /// Waits for a change, and then takes in those that follow within `gather`.
    pub(super) async fn stirred(&mut self, gather: Duration) {
        self.next().await;
        let rest = async {
            loop {
                self.next().await;
            }
        };
        drop(tokio::time::timeout(gather, rest).await);
    }

    async fn next(&mut self) {
        std::future::poll_fn(|context| {
            let has_news = |watch: &mut BoxStream<'_, ()>| watch.poll_next_unpin(context) == Poll::Ready(Some(()));
            if self.running.values_mut().any(has_news) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
