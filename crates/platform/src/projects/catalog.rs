//! Reads projects. Namespaces come straight from the API server, which also evaluates the selectors; who sees which
//! comes from a cache of RBAC.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use garboard_cluster::cache::Cache;
use garboard_cluster::watch::PAGE;
use garboard_cluster::{Client, rbac};
use garboard_policy::project::Project;
use garboard_policy::project::view::{Shown, Sight};
use garboard_policy::rbac::{Action, Rbac, User};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ListParams, VersionMatch};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::reply::Outcome;

/// How many projects all [bookmarks](Bookmark) together may hold. Each bookmark counts as one more.
const REMEMBERED: usize = 1024;

pub(super) struct Catalog {
    pub client: Client,
    pub rbac: Cache<Rbac>,
    demand: Notify,
    /// When the last complete refresh of `rbac` began. The lock is held during a refresh.
    refreshed: tokio::sync::Mutex<Option<Instant>>,
    bookmarks: Mutex<VecDeque<Bookmark>>,
}

/// Who lists or watches, and with which selectors.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Question {
    pub user: User,
    pub labels: String,
    pub fields: String,
}

/// The projects that a question selects.
#[derive(Default)]
pub(super) struct Listing {
    pub version: String,
    pub shown: Shown,
    /// The names of those that the user does not see.
    pub hidden: BTreeSet<String>,
}

/// What a client knew when its list or watch ended. RBAC has no history, so only this can tell the next watch what
/// was granted or revoked in between.
struct Bookmark {
    question: Question,
    version: String,
    shown: Shown,
}

impl Catalog {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            rbac: rbac::cache(),
            demand: Notify::new(),
            refreshed: Default::default(),
            bookmarks: Mutex::default(),
        }
    }

    /// Keeps the cache current, for ever. It begins with the first list or watch, so as not to slow a cluster's start.
    pub(super) async fn follow(&self) {
        self.demand.notified().await;
        rbac::follow(&self.rbac, &self.client, Action::GET_NAMESPACE).await;
    }

    /// Returns once the cache is filled.
    pub(super) async fn synced(&self) {
        self.demand.notify_one();
        self.rbac.synced().await;
    }

    /// Returns once the cache has every grant that was made to `user` before this call. Callers share a refresh.
    pub(super) async fn freshen(&self, user: &User) {
        let asked = Instant::now();
        if self.sees_all(user) {
            return;
        }
        self.demand.notify_one();
        let mut refreshed = self.refreshed.lock().await;
        if refreshed.is_none_or(|began| began < asked) {
            let began = Instant::now();
            self.rbac.refresh().await;
            *refreshed = Some(began);
        }
    }

    fn sees_all(&self, user: &User) -> bool {
        Sight::new(&self.rbac.read(), user).is_total()
    }

    pub(super) fn namespaces(&self) -> Api<Namespace> {
        Api::all(self.client.clone())
    }

    pub(super) async fn get(&self, name: &str) -> Outcome<Project> {
        Ok(self.namespaces().get(name).await?.into())
    }

    /// The projects as they are, or as they were at a resource version. Either way the user's present access counts.
    pub(super) async fn list(&self, question: &Question, version: Option<&str>) -> Outcome<Listing> {
        let mut params = ListParams::default().labels(&question.labels).fields(&question.fields).limit(PAGE);
        if let Some(version) = version {
            params = params.at(version).matching(VersionMatch::Exact);
        }
        let mut listing = Listing::default();
        loop {
            let page = self.namespaces().list(&params).await?;
            listing.version = page.metadata.resource_version.unwrap_or_default();
            let rbac = self.rbac.read();
            let sight = Sight::new(&rbac, &question.user);
            for project in page.items.into_iter().map(Project::from) {
                if sight.sees(project.name()) {
                    listing.shown.show(project);
                } else {
                    listing.hidden.insert(project.name().into());
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(listing);
            }
        }
    }

    /// Notes what a client has been shown up to `version`.
    pub(super) fn remember(&self, question: Question, version: String, shown: Shown) {
        // For those who see everything, the API server's own history is enough.
        if self.sees_all(&question.user) {
            return;
        }
        let mut bookmarks = self.bookmarks();
        bookmarks.push_front(Bookmark { question, version, shown });
        let mut held = 0;
        bookmarks.retain(|bookmark| {
            held += 1 + bookmark.shown.names().len();
            held <= REMEMBERED
        });
    }

    /// What a client that watches from `version` has been shown.
    pub(super) async fn recall(&self, question: &Question, version: &str) -> Outcome<Shown> {
        let is_theirs = |bookmark: &&Bookmark| bookmark.question == *question && bookmark.version == version;
        let remembered = self.bookmarks().iter().find(is_theirs).map(|bookmark| bookmark.shown.clone());
        match remembered {
            Some(shown) => Ok(shown),
            None => Ok(self.list(question, Some(version)).await?.shown),
        }
    }

    fn bookmarks(&self) -> MutexGuard<'_, VecDeque<Bookmark>> {
        self.bookmarks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
