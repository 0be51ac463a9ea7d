//! Which projects a caller sees, and the events that keep a watcher's picture true.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::Project;
use crate::rbac::{Names, Rbac, User};

/// One user's sight of projects: those whose namespace they may get.
pub struct Sight<'a> {
    rbac: &'a Rbac,
    user: &'a User,
    is_total: bool,
}

impl<'a> Sight<'a> {
    /// `rbac` must be narrowed to [`GET_NAMESPACE`](crate::rbac::Action::GET_NAMESPACE).
    pub fn new(rbac: &'a Rbac, user: &'a User) -> Self {
        Self { rbac, user, is_total: rbac.allowed(user, "") == Names::All }
    }

    /// Whether it takes in every project, present and future.
    pub fn is_total(&self) -> bool {
        self.is_total
    }

    /// Whether it takes in the project of that name.
    pub fn sees(&self, name: &str) -> bool {
        self.is_total || self.rbac.allowed(self.user, name).contains(name)
    }
}

/// An event of a watch: its type and its object.
pub type Event = (&'static str, Project);

/// A project as JSON, which takes a fifth of the memory. Kubernetes' garbage collector watches every project there is.
#[derive(Clone, Debug)]
pub struct Packed {
    json: Arc<str>,
    uid: Box<str>,
    version: Box<str>,
    /// Only for those who ask to borrow it.
    whole: OnceLock<Box<Project>>,
}

impl From<&Project> for Packed {
    fn from(project: &Project) -> Self {
        Self {
            json: serde_json::to_string(project).unwrap_or_default().into(),
            uid: project.metadata.uid.as_deref().unwrap_or_default().into(),
            version: project.version().into(),
            whole: OnceLock::new(),
        }
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Packed {
    /// The project.
    pub fn unpack(&self) -> Project {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// The projects that a client has been shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown(BTreeMap<String, Packed>);

impl FromIterator<Project> for Shown {
    fn from_iter<I: IntoIterator<Item = Project>>(projects: I) -> Self {
        Self(projects.into_iter().map(|project| (project.name().to_owned(), Packed::from(&project))).collect())
    }
}

impl Shown {
    /// In order of name. They then stay unpacked.
    pub fn projects(&self) -> impl ExactSizeIterator<Item = &Project> {
        self.0.values().map(|packed| &**packed.whole.get_or_init(|| packed.unpack().into()))
    }

    /// The same, one at a time.
    pub fn unpacked(&self) -> impl Iterator<Item = Project> {
        self.0.values().map(Packed::unpack)
    }

    /// Their names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether the project of that name is among them.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Shows a project as it now is.
    pub fn show(&mut self, project: Project) -> Option<Event> {
        Some((self.put(project.name().into(), Packed::from(&project))?, project))
    }

    /// Gives the type of the event, if there is one.
    fn put(&mut self, name: String, project: Packed) -> Option<&'static str> {
        let version = project.version.clone();
        match self.0.insert(name, project) {
            None => Some("ADDED"),
            Some(old) => (old.version != version).then_some("MODIFIED"),
        }
    }

    /// Withdraws a project, as of the resource version given. The event tells no more of it than was shown before.
    pub fn withdraw(&mut self, name: &str, version: &str) -> Option<Event> {
        let mut project = self.0.remove(name)?.unpack();
        project.metadata.resource_version = Some(version.into());
        Some(("DELETED", project))
    }

    /// The events that lead to `wanted`, which was listed at `version`.
    pub fn catch_up(&mut self, wanted: Self, version: &str) -> Vec<Event> {
        self.catch_up_packed(wanted, version).into_iter().map(|(type_, project)| (type_, project.unpack())).collect()
    }

    /// The same, for a queue.
    pub fn catch_up_packed(&mut self, wanted: Self, version: &str) -> Vec<(&'static str, Packed)> {
        let is_gone = |(name, old): &(&String, &Packed)| wanted.0.get(*name).is_none_or(|new| new.uid != old.uid);
        let gone = Vec::from_iter(self.0.iter().filter(is_gone).map(|(name, _)| name.clone()));
        let withdrawn = gone.iter().filter_map(|name| self.withdraw(name, version));
        let mut events = Vec::from_iter(withdrawn.map(|(type_, project)| (type_, Packed::from(&project))));
        events.extend(wanted.0.into_iter().filter_map(|(name, it)| Some((self.put(name, it.clone())?, it))));
        events
    }
}
