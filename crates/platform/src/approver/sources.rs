//! The watches without which nothing is judged: requests, Nodes and four ConfigMaps.

use std::collections::BTreeMap;

use futures::stream::{LocalBoxStream, select_all};
use futures::{Stream, StreamExt};
use garboard_cluster::Client;
use garboard_cluster::cache::{Change, Key, changes};
use garboard_cluster::watch::{Config, SHORT_PAGE};
use garboard_machines::certificates::{Csr, Fact, Node, POLICY_CONFIG_MAP, Settings};
use garboard_machines::local;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};
use tokio::sync::Notify;

use super::Desk;
use super::events::{Events, Note};

type Data = BTreeMap<String, String>;

/// Keeps the docket told, for ever. Notifies `is_synced` once each watch has listed.
pub(super) async fn follow(client: &Client, namespace: &str, desk: &Desk, events: &Events, is_synced: &Notify) {
    let learn = |fact| desk.tell(|docket| docket.learn(fact));
    let requests = changes(Api::all(client.clone()), Config::default(), Csr::read).map(|change| match change {
        Change::One((_, name), csr) => desk.tell(|docket| docket.set(&name, csr)),
        Change::All(all) => desk.tell(|docket| docket.set_all(by_name(all))),
    });
    let nodes =
        changes(Api::all(client.clone()), Config::default().page_size(SHORT_PAGE), |node| Some(Node::read(node)));
    let nodes = nodes.map(|change| match change {
        Change::One((_, name), node) => learn(Fact::Node(name, node)),
        Change::All(all) => learn(Fact::Nodes(by_name(all))),
    });
    let mut policy_uid = String::new();
    let settings = config_map(client, namespace, POLICY_CONFIG_MAP).map(|(uid, data)| {
        let settings = Settings::read(&data);
        if policy_uid != uid {
            events.forget(&std::mem::replace(&mut policy_uid, uid.clone()));
        }
        match settings.fault() {
            Some(fault) => events.note(uid, Note::void_policy(fault)),
            None => events.withdraw(&uid),
        }
        learn(Fact::Settings(settings));
    });
    let record = config_map(client, namespace, local::CONFIG_MAP).map(|(_, data)| learn(Fact::LocalNodes(data)));
    let signers = config_map(client, "openshift-config-managed", "csr-controller-ca")
        .map(|(_, mut data)| learn(Fact::SignerAuthorities(data.remove("ca-bundle.crt"))));
    let roots = config_map(client, namespace, "kube-root-ca.crt")
        .map(|(_, mut data)| learn(Fact::RootAuthorities(data.remove("ca.crt"))));

    let feeds: [LocalBoxStream<'_, ()>; _] = [
        requests.boxed_local(),
        nodes.boxed_local(),
        settings.boxed_local(),
        record.boxed_local(),
        signers.boxed_local(),
        roots.boxed_local(),
    ];
    let mut unlisted = feeds.len();
    let mut updates = select_all(feeds.map(StreamExt::enumerate));
    while let Some((index, ())) = updates.next().await {
        if index == 0 {
            unlisted -= 1;
            if unlisted == 0 {
                is_synced.notify_one();
            }
        }
    }
}

fn by_name<T>(all: BTreeMap<Key, T>) -> BTreeMap<String, T> {
    all.into_iter().map(|((_, name), value)| (name, value)).collect()
}

/// Its UID and data, now and at each change. Both are empty while it is absent.
fn config_map(client: &Client, namespace: &str, name: &str) -> impl Stream<Item = (String, Data)> + use<> {
    let slim = |map: ConfigMap| Some((map.uid()?, map.data.unwrap_or_default()));
    changes(Api::namespaced(client.clone(), namespace), named(name), slim).map(|it| only(it).unwrap_or_default())
}

pub(super) fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}

/// The object, after a change to a collection of one.
pub(super) fn only<T>(change: Change<T>) -> Option<T> {
    match change {
        Change::One(_, object) => object,
        Change::All(all) => all.into_values().next(),
    }
}
