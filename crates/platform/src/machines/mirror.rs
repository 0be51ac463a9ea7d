//! A cache that holds its owner's writes at once, and that a lagging watch cannot take back to before them.

use std::collections::BTreeMap;
use std::fmt::Debug;

use futures::StreamExt;
use futures::stream::BoxStream;
use garboard_cluster::watch::{Config, Event, SHORT_PAGE, follow};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

/// The objects of one kind, each narrowed to a `T`. It must not be polled while a write to them is under way.
pub(super) struct Mirror<K, T> {
    open: Box<dyn Fn() -> BoxStream<'static, Event<K>>>,
    events: BoxStream<'static, Event<K>>,
    slim: fn(K) -> T,
    shown: Contents<T>,
    listed: Contents<T>,
    /// The resource versions of own writes that the watch has yet to catch up with.
    ahead: BTreeMap<String, u64>,
    is_synced: bool,
}

struct Contents<T> {
    objects: BTreeMap<String, T>,
    /// Apart from the objects, so that a change to nothing else is no news.
    versions: BTreeMap<String, String>,
}

impl<T> Default for Contents<T> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), versions: BTreeMap::new() }
    }
}

impl<T: PartialEq> Contents<T> {
    /// Returns whether that made a difference.
    fn put<K: Resource>(&mut self, mut object: K, slim: fn(K) -> T) -> bool {
        let name = object.name_any();
        self.versions.insert(name.clone(), object.resource_version().unwrap_or_default());
        object.meta_mut().managed_fields = None;
        let object = slim(object);
        let is_news = self.objects.get(&name) != Some(&object);
        self.objects.insert(name, object);
        is_news
    }
}

impl<K, T> Mirror<K, T>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    T: PartialEq,
{
    pub(super) fn new(api: Api<K>, config: Config, slim: fn(K) -> T) -> Self {
        Self::fed_by(Box::new(move || follow(api.clone(), config.clone().page_size(SHORT_PAGE)).boxed()), slim)
    }

    fn fed_by(open: Box<dyn Fn() -> BoxStream<'static, Event<K>>>, slim: fn(K) -> T) -> Self {
        let (shown, listed, ahead) = Default::default();
        Self { events: open(), open, slim, shown, listed, ahead, is_synced: false }
    }

    pub(super) fn held(&self) -> &BTreeMap<String, T> {
        &self.shown.objects
    }

    pub(super) fn version(&self, name: &str) -> Option<&String> {
        self.shown.versions.get(name)
    }

    pub(super) fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// It is not synced again until it holds all that was written before this call.
    pub(super) fn list_again(&mut self) {
        (self.events, self.is_synced) = ((self.open)(), false);
    }

    /// Takes in the answer to a write. Returns whether that made a difference.
    pub(super) fn written(&mut self, object: K) -> bool {
        self.ahead.extend(number(&object).map(|number| (object.name_any(), number)));
        self.shown.put(object, self.slim)
    }

    /// Takes in a deletion. Returns whether that made a difference.
    pub(super) fn deleted(&mut self, name: &str) -> bool {
        self.ahead.remove(name);
        self.shown.versions.remove(name);
        self.shown.objects.remove(name).is_some()
    }

    /// Follows the watch until there is a difference. Cancelling it loses nothing.
    pub(super) async fn changed(&mut self) {
        while let Some(event) = self.events.next().await {
            if self.take(event) {
                return;
            }
        }
        std::future::pending().await
    }

    fn take(&mut self, event: Event<K>) -> bool {
        match event {
            // Nothing is written until the list is whole, so it has every write.
            Event::Init => {
                (self.listed, self.ahead, self.is_synced) = Default::default();
                false
            }
            Event::InitApply(object) => {
                self.listed.put(object, self.slim);
                false
            }
            Event::InitDone => {
                (self.shown, self.is_synced) = (std::mem::take(&mut self.listed), true);
                true
            }
            Event::Apply(object) | Event::Delete(object) if self.is_stale(&object) => false,
            Event::Apply(object) => {
                self.ahead.remove(&object.name_any());
                self.shown.put(object, self.slim)
            }
            Event::Delete(object) => self.deleted(&object.name_any()),
        }
    }

    fn is_stale(&self, object: &K) -> bool {
        self.ahead.get(&object.name_any()).zip(number(object)).is_some_and(|(own, seen)| seen < *own)
    }
}

/// Within one kind, Kubernetes' resource versions are numbers that grow.
fn number(object: &impl Resource) -> Option<u64> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;

    use super::*;

    fn node(version: u32, text: &str) -> Node {
        let metadata = json!({"name": "a", "resourceVersion": version.to_string(), "uid": text});
        serde_json::from_value(json!({ "metadata": metadata })).unwrap()
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write_and_a_new_list_does_not_count_until_it_is_whole() {
        let mut mirror = Mirror::fed_by(Box::new(|| futures::stream::empty().boxed()), |it: Node| it.uid().unwrap());
        let list = [Event::Init, Event::InitApply(node(8, "listed")), Event::InitDone];
        assert_eq!(list.map(|event| mirror.take(event)), [false, false, true]);
        assert!(mirror.written(node(10, "written")));
        assert!(!mirror.take(Event::Apply(node(9, "older"))) && !mirror.take(Event::Apply(node(11, "written"))));
        assert_eq!((&*mirror.held()["a"], &**mirror.version("a").unwrap()), ("written", "11"));
        assert!(mirror.take(Event::Apply(node(12, "newer"))) && mirror.is_synced());

        // As after a restore of etcd.
        mirror.written(node(13, "lost"));
        mirror.take(Event::Init);
        assert!(!mirror.is_synced());
        mirror.take(Event::InitDone);
        assert!(mirror.held().is_empty() && mirror.take(Event::Apply(node(2, "restored"))));
        assert!(mirror.take(Event::Delete(node(3, "restored"))) && mirror.held().is_empty());
    }
}
