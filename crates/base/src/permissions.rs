//! Which SCCs a few users may use in one namespace.

use garboard_policy::rbac::{Names, Rbac, User};

/// Worked out once for each user, since admission asks about every SCC in turn.
pub(crate) struct Permissions<'a>(Vec<(&'a User, Names)>);

impl<'a> Permissions<'a> {
    pub(crate) fn new(rbac: &Rbac, namespace: &str, users: impl IntoIterator<Item = &'a User>) -> Self {
        Self(users.into_iter().map(|user| (user, rbac.allowed(user, namespace))).collect())
    }

    pub(crate) fn grant(&mut self, user: &'a User, scc: &str) {
        self.0.push((user, Names::Only([scc.into()].into())));
    }

    pub(crate) fn may_use(&self, user: &User, scc: &str) -> bool {
        self.0.iter().any(|(known, names)| names.contains(scc) && *known == user)
    }
}
