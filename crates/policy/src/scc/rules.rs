//! An SCC in one namespace, whose annotations supply the IDs and SELinux level that the SCC leaves open.

use garboard_api::security::{RunAsUser, RunAsUserStrategy, SeLinuxContext, SeLinuxStrategy};

use super::Refusal;
use super::constraint::{Constraint, Ids};
use super::pod::SeLinux;
use crate::namespace::{MCS, Namespace, SUPPLEMENTAL_GROUPS, UID_RANGE, first_ids};

#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub scc: &'a Constraint,
    pub user: UserRule,
    /// `None` allows any, here and below.
    pub se_linux: Option<SeLinux<'a>>,
    pub fs_groups: Option<&'a [Ids]>,
    pub supplemental_groups: Option<&'a [Ids]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum UserRule {
    Any,
    NonRoot,
    Exactly(i64),
    Between(i64, i64),
}

impl UserRule {
    pub fn default_uid(self) -> Option<i64> {
        match self {
            Self::Any | Self::NonRoot => None,
            Self::Exactly(uid) | Self::Between(uid, _) => Some(uid),
        }
    }

    pub fn allows(self, uid: i64) -> bool {
        match self {
            Self::Any => true,
            Self::NonRoot => uid != 0,
            Self::Exactly(only) => uid == only,
            Self::Between(min, max) => (min..=max).contains(&uid),
        }
    }
}

/// A namespace's annotations, parsed. A malformed one matters only to the SCCs that need it.
pub(super) struct Allocation<'a> {
    namespace: &'a str,
    uids: Result<Ids, String>,
    groups: Result<Vec<Ids>, String>,
    /// Only the first group may own volumes.
    fs_group: Result<[Ids; 1], String>,
    level: Result<&'a str, String>,
}

impl<'a> Allocation<'a> {
    pub fn of(namespace: &'a Namespace) -> Result<Self, Refusal> {
        let name = namespace.name.as_str();
        let find = |key: &str| {
            namespace.annotation(key).ok_or_else(|| {
                let message = format!("error fetching namespace {name:?}: unable to find annotation {key}");
                Refusal::new(message, format!("try again, or have a cluster admin set {key} on namespace {name}"))
            })
        };
        let filled = |key: &str, value: &'a str| match value {
            "" => Err(format!("found annotation {key} but it was empty")),
            value => Ok(value),
        };
        let (uids, level) = (find(UID_RANGE)?, find(MCS)?);
        let groups: Result<Vec<_>, _> = match namespace.annotation(SUPPLEMENTAL_GROUPS).unwrap_or(uids) {
            "" => Err(format!("unable to find groups using {SUPPLEMENTAL_GROUPS} and {UID_RANGE} annotations")),
            blocks => blocks.split(',').map(first_block).collect(),
        };
        let first_group = groups.as_ref().map(|blocks| blocks.first().map_or(0, |block| *block.start()));
        Ok(Self {
            namespace: name,
            uids: filled(UID_RANGE, uids).and_then(first_block),
            fs_group: first_group.map(|group| [group..=group]).map_err(String::clone),
            groups,
            level: filled(MCS, level),
        })
    }

    /// The SCC's rules here, or why it has none.
    pub fn resolve(&'a self, scc: &'a Constraint) -> Result<Rules<'a>, Refusal> {
        let groups = |own: &'a Option<Vec<Ids>>, allocated: Result<&'a [Ids], &String>| match own.as_deref() {
            Some([]) => allocated.map(Some).map_err(|why| self.unallocated(scc, "group", why)),
            own => Ok(own),
        };
        // A trial refuses an SCC that lacks a strategy before it looks at the rule.
        Ok(Rules {
            scc,
            user: scc.spec.run_as_user.as_ref().map_or(Ok(UserRule::Any), |user| self.user_rule(scc, user))?,
            se_linux: scc.spec.se_linux_context.as_ref().map_or(Ok(None), |context| self.label(scc, context))?,
            fs_groups: groups(&scc.fs_groups, self.fs_group.as_ref().map(|only| &only[..]))?,
            supplemental_groups: groups(&scc.supplemental_groups, self.groups.as_deref())?,
        })
    }

    fn user_rule(&self, scc: &Constraint, user: &RunAsUser) -> Result<UserRule, Refusal> {
        let invalid = |why: &str| {
            let (name, namespace) = (&scc.name, self.namespace);
            let message = format!("error creating provider for SCC {name} in namespace {namespace}: {why}");
            Refusal::new(message, format!("have a cluster admin correct runAsUser in SCC {name}, or delete that SCC"))
        };
        match user.type_ {
            RunAsUserStrategy::RunAsAny => Ok(UserRule::Any),
            RunAsUserStrategy::MustRunAsNonRoot => Ok(UserRule::NonRoot),
            RunAsUserStrategy::MustRunAs => {
                user.uid.map(UserRule::Exactly).ok_or_else(|| invalid("MustRunAs requires a UID"))
            }
            RunAsUserStrategy::MustRunAsRange => match (user.uid_range_min, user.uid_range_max, &self.uids) {
                (Some(min), Some(max), _) => Ok(UserRule::Between(min, max)),
                (None, Some(_), _) => Err(invalid("MustRunAsRange requires a UIDRangeMin")),
                (Some(_), None, _) => Err(invalid("MustRunAsRange requires a UIDRangeMax")),
                (None, None, Ok(uids)) => Ok(UserRule::Between(*uids.start(), *uids.end())),
                (None, None, Err(why)) => Err(self.unallocated(scc, "uid", why)),
            },
        }
    }

    fn label(&self, scc: &Constraint, context: &'a SeLinuxContext) -> Result<Option<SeLinux<'a>>, Refusal> {
        if context.type_ == SeLinuxStrategy::RunAsAny {
            return Ok(None);
        }
        let mut label = own_label(context);
        if label.level.is_empty() {
            label.level = self.level.as_ref().map_err(|why| self.unallocated(scc, "mcs", why))?;
        }
        Ok(Some(label))
    }

    fn unallocated(&self, scc: &Constraint, what: &str, why: &str) -> Refusal {
        let (name, namespace) = (&scc.name, self.namespace);
        let message = format!(
            "unable to find pre-allocated {what} annotation for namespace {namespace} \
             while trying to configure SCC {name}: {why}"
        );
        let hint = format!("have a cluster admin correct the openshift.io/sa.scc annotations of namespace {namespace}");
        Refusal::new(message, hint)
    }
}

/// The parts of a label that the SCC itself gives.
pub(super) fn own_label(context: &SeLinuxContext) -> SeLinux<'_> {
    context.se_linux_options.as_ref().map_or_else(SeLinux::default, |options| {
        let parts = [&options.level, &options.role, &options.type_, &options.user];
        let [level, role, type_, user] = parts.map(|part| part.as_deref().unwrap_or_default());
        SeLinux { level, role, type_, user }
    })
}

/// Reads `start/size` or `start-end`, up to the first comma.
pub fn first_block(text: &str) -> Result<std::ops::RangeInclusive<i64>, String> {
    let id = |id: u64| u32::try_from(id).ok().map(i64::from);
    let block = first_ids(text).and_then(|ids| Some(id(ids.start)?..=id(ids.end - 1)?));
    block.ok_or_else(|| r#"block not in the format "<start>/<size>" or "<start>-<end>""#.into())
}
