//! Who calls. Only the API server's front proxy is believed about that.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use futures::StreamExt;
use garboard_cluster::watch::{self, Event};
use garboard_cluster::{Client, ClientTrust, Peer};
use garboard_policy::rbac::User;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use percent_encoding::percent_decode_str;
use tokio::sync::watch::Sender;

const CONFIG_MAP: &str = "extension-apiserver-authentication";

#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub user: User,
    pub uid: Option<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

/// The front proxy, as the API server currently describes it.
#[derive(Default)]
pub(super) struct FrontProxy(Sender<Option<Arc<Settings>>>);

struct Settings {
    trust: ClientTrust,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

impl FrontProxy {
    /// Keeps the description current, for ever. While there is no usable one, nobody is believed.
    pub(super) async fn follow(&self, client: &Client) {
        let mut events = watch::follow_one(Api::<ConfigMap>::namespaced(client.clone(), "kube-system"), CONFIG_MAP);
        let mut listed = None;
        while let Some(event) = events.next().await {
            let map = match event {
                Event::Apply(map) => Some(map),
                Event::Delete(_) => None,
                Event::InitDone => listed.take(),
                Event::InitApply(map) => {
                    listed = Some(map);
                    continue;
                }
                Event::Init => {
                    listed = None;
                    continue;
                }
            };
            let settings = map.and_then(|map| Settings::read(&map.data?));
            if settings.is_none() {
                tracing::warn!("ConfigMap kube-system/{CONFIG_MAP} describes no front proxy; projects are refused");
            }
            self.0.send_replace(settings.map(Arc::new));
        }
    }

    /// Returns once there is a description.
    pub(super) async fn known(&self) {
        drop(self.0.subscribe().wait_for(Option::is_some).await);
    }

    /// The caller whom the headers name, if `peer` is the front proxy.
    pub(super) fn authenticate(&self, peer: &Peer, headers: &HeaderMap) -> Option<Caller> {
        let settings = self.0.borrow().clone().filter(|settings| settings.trust.admits(peer))?;
        let values = |name: &str| -> Vec<String> {
            let texts = headers.get_all(name).iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
            texts.filter(|text| !text.is_empty()).map(String::from).collect()
        };
        let name = settings.user_headers.iter().flat_map(|header| values(header)).next()?;
        let uid = settings.uid_headers.iter().flat_map(|header| values(header)).next();
        let groups = settings.group_headers.iter().flat_map(|header| values(header)).collect();
        let extra = headers.keys().filter_map(|header| {
            let key = settings.extra_prefixes.iter().find_map(|prefix| header.as_str().strip_prefix(prefix))?;
            Some((percent_decode_str(key).decode_utf8_lossy().into_owned(), values(header.as_str())))
        });
        Some(Caller { user: User { name, groups }, uid, extra: extra.collect() })
    }
}

impl Settings {
    fn read(data: &BTreeMap<String, String>) -> Option<Self> {
        // A list that cannot be read must not pass for an empty one, which allows every name.
        let list = |key: &str| match data.get(&format!("requestheader-{key}")) {
            Some(json) => serde_json::from_str::<Option<Vec<String>>>(json).ok().map(Option::unwrap_or_default),
            None => Some(Vec::new()),
        };
        Some(Self {
            trust: ClientTrust::new(data.get("requestheader-client-ca-file")?, list("allowed-names")?)?,
            user_headers: list("username-headers")?,
            uid_headers: list("uid-headers")?,
            group_headers: list("group-headers")?,
            extra_prefixes: list("extra-headers-prefix")?.iter().map(|prefix| prefix.to_lowercase()).collect(),
        })
    }
}
