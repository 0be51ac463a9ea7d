//! What the pod-security labels are made from, beside the namespace itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::{OptionFuture, select_all};
use garboard_api::config::FeatureGate;
use garboard_cluster::Client;
use garboard_cluster::cache::{Cache, Change, Key, Touched, Touches, changes};
use garboard_cluster::watch::Config;
use garboard_policy::enforcement::Scope;
use garboard_policy::namespace::Namespace;
use garboard_policy::pod_security::{self, Changes, ENFORCEMENT_GATE};
use garboard_policy::rbac::User;
use garboard_policy::scc::Level;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio::sync::watch::Receiver;

use crate::permissions::Permissions;
use crate::scc::Admission;

/// Every namespace is taken to have this account, so that its labels need not wait for it and cost a second write.
const DEFAULT_ACCOUNT: &str = "default";

pub(super) struct Labels<'a> {
    admission: &'a Admission,
    accounts: Cache<BTreeMap<Key, ()>>,
    /// Has an entry while the gate for enforcement is off.
    lenience: Cache<BTreeMap<Key, ()>>,
    /// Where an installation has labels, once that is known. It takes the place of the gate.
    scope: Option<Receiver<Option<Scope>>>,
}

pub(super) struct LabelTouches([Touches; 4], Option<Receiver<Option<Scope>>>);

impl LabelTouches {
    pub(super) async fn next(&mut self) -> Touched {
        tokio::select! {
            (touched, ..) = select_all(self.0.iter_mut().map(|touches| Box::pin(touches.next()))) => touched,
            Some(Ok(())) = OptionFuture::from(self.1.as_mut().map(Receiver::changed)) => Touched::Anything,
        }
    }
}

impl<'a> Labels<'a> {
    pub(super) fn new(admission: &'a Admission, scope: Option<Receiver<Option<Scope>>>) -> Self {
        Self { admission, accounts: Cache::new(1), lenience: Cache::new(scope.is_none().into()), scope }
    }

    pub(super) async fn follow(&self, client: &Client) {
        let others = || Config::default().fields(&format!("metadata.name!={DEFAULT_ACCOUNT}"));
        let exists = |_: PartialObjectMeta<ServiceAccount>| Some(());
        let is_off = |features: FeatureGate| {
            let current = features.status?.feature_gates.into_iter().next()?;
            current.disabled.iter().any(|gate| gate.name == ENFORCEMENT_GATE).then_some(())
        };
        let cluster = || Config::default().fields("metadata.name=cluster");
        let gate = || self.lenience.feed(move || changes(Api::all(client.clone()), cluster(), is_off), Change::apply);
        tokio::join!(
            self.accounts.feed(|| changes(Api::all(client.clone()), others(), exists), Change::apply),
            OptionFuture::from(self.scope.is_none().then(gate)),
        );
    }

    pub(super) async fn synced(&self) {
        // Ranges must be handed out even if FeatureGate is not served.
        let (_, ()) =
            tokio::join!(tokio::time::timeout(Duration::from_secs(2), self.lenience.synced()), self.accounts.synced());
    }

    pub(super) fn subscribe(&self) -> LabelTouches {
        let Admission { sccs, rbac, .. } = self.admission;
        LabelTouches(
            [sccs.subscribe(), rbac.subscribe(), self.accounts.subscribe(), self.lenience.subscribe()],
            self.scope.clone(),
        )
    }

    pub(super) fn changes(&self, namespace: &Namespace, own: &BTreeSet<&'static str>) -> Changes {
        match self.scope.as_ref().map(Receiver::borrow).as_deref() {
            Some(None) => return Changes::default(),
            Some(Some(scope)) if !scope.enforces(&namespace.name) || namespace.is_exempt_from_sccs() => {
                return Changes { labels: own.iter().map(|label| (*label, None)).collect(), annotation: None };
            }
            _ => {}
        }
        pod_security::sync(namespace, own, self.lenience.read().is_empty(), || self.level(namespace).map(Level::name))
    }

    fn level(&self, namespace: &Namespace) -> Option<Level> {
        let (name, accounts) = (&namespace.name, self.accounts.read());
        let others = accounts.range((name.clone(), String::new())..).take_while(|((home, _), ())| home == name);
        let user = |account: &str| {
            let mut user = User::service_account(name, account);
            user.groups.push("system:authenticated".into());
            user
        };
        let users: Vec<User> =
            others.map(|((_, account), ())| account.as_str()).chain([DEFAULT_ACCOUNT]).map(user).collect();
        let permissions = Permissions::new(&self.admission.rbac.read(), name, &users);
        self.admission
            .sccs
            .read()
            .constraints
            .pod_security_level(namespace, &users, &|user, scc| permissions.may_use(user, scc))
    }
}
