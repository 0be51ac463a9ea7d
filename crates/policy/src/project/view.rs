//! Which projects a caller sees, and the events that keep a watcher's picture true.

use std::collections::BTreeMap;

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

/// The projects that a client has been shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown(BTreeMap<String, Project>);

impl FromIterator<Project> for Shown {
    fn from_iter<I: IntoIterator<Item = Project>>(projects: I) -> Self {
        Self(projects.into_iter().map(|project| (project.name().to_owned(), project)).collect())
    }
}

impl Shown {
    /// In order of name.
    pub fn projects(&self) -> impl ExactSizeIterator<Item = &Project> {
        self.0.values()
    }

    /// Whether the project of that name is among them.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Shows a project as it now is.
    pub fn show(&mut self, project: Project) -> Option<Event> {
        match self.0.insert(project.name().into(), project.clone()) {
            None => Some(("ADDED", project)),
            Some(old) => (old.version() != project.version()).then_some(("MODIFIED", project)),
        }
    }

    /// Withdraws a project, as of the resource version given. The event tells no more of it than was shown before.
    pub fn withdraw(&mut self, name: &str, version: &str) -> Option<Event> {
        let mut project = self.0.remove(name)?;
        project.metadata.resource_version = Some(version.into());
        Some(("DELETED", project))
    }

    /// The events that lead to `wanted`, which was listed at `version`.
    pub fn catch_up(&mut self, wanted: Self, version: &str) -> Vec<Event> {
        let is_gone = |old: &&Project| wanted.0.get(old.name()).is_none_or(|new| new.metadata.uid != old.metadata.uid);
        let gone: Vec<String> = self.projects().filter(is_gone).map(|project| project.name().into()).collect();
        let mut events: Vec<_> = gone.iter().filter_map(|name| self.withdraw(name, version)).collect();
        events.extend(wanted.0.into_values().filter_map(|project| self.show(project)));
        events
    }
}
