//! The rules' names and order. What each means is written once, in `docs/rules.md`.

use serde::Serialize;

use crate::Severity;

const MANUAL: &str = include_str!("../../../docs/rules.md");

macro_rules! rules {
    ($($name:ident = $id:literal, $severity:ident;)+) => {
        /// Something that is checked. Causes sort before their effects.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $(#[doc = concat!("`", $id, "`")] $name),+
        }

        /// Every rule, in order.
        pub const RULES: &[Rule] = &[$(Rule::$name),+];

        impl Rule {
            /// Its name in reports.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id),+ }
            }

            /// That of its findings, unless circumstances make one milder.
            pub fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity),+ }
            }
        }
    };
}

rules! {
    Unreadable = "unreadable", Error;
    DoubtfulInput = "doubtful-input", Warning;
    CapabilityLeak = "capability-leak", Error;
    CapabilityNeeded = "capability-needed", Error;
    CsrPending = "csr-pending", Error;
    WebhookDeadlock = "webhook-deadlock", Error;
    RangeMissing = "namespace-range-missing", Error;
    RangeOverlap = "namespace-range-overlap", Error;
    QuotaStale = "quota-stale", Warning;
    SccRefused = "scc-refused", Error;
    CustomHost = "route-custom-host", Warning;
    OwnerFinalizers = "owner-finalizers", Warning;
    RouteRejected = "route-rejected", Error;
    PolicyBlocksDns = "policy-blocks-dns", Error;
    PolicyBlocksRouter = "policy-blocks-router", Warning;
    ImageNotFromRelease = "image-not-from-release", Error;
    HostedToken = "hosted-management-token", Error;
    HostedFlag = "hosted-kubeconfig-flag", Error;
    PoolConflict = "node-pool-conflict", Error;
    NoPool = "node-without-pool", Warning;
    PoolPaused = "pool-paused", Warning;
    PoolWithoutIpsec = "pool-without-ipsec", Error;
    DrainBlocked = "drain-blocked", Error;
    NodeDegraded = "node-degraded", Error;
    NodeUnavailable = "node-unavailable", Warning;
    PoolStuck = "pool-stuck", Error;
    OperatorUnhealthy = "operator-unhealthy", Error;
    UpdateStuck = "update-stuck", Error;
}

impl Rule {
    /// The rule of that name. The error names the nearest, or all.
    pub fn named(id: &str) -> Result<Self, String> {
        RULES.iter().copied().find(|rule| rule.id() == id).ok_or_else(|| {
            let ids = Vec::from_iter(RULES.iter().map(|rule| rule.id()));
            garboard_release::capability::UnknownName::new("rule", id, &ids).to_string()
        })
    }

    /// Its section of the manual.
    pub fn explanation(self) -> &'static str {
        let after_heading = MANUAL.split_once(&format!("\n### `{}`\n", self.id())).map_or("", |(_, rest)| rest);
        after_heading.split("\n##").next().unwrap_or_default().trim()
    }

    /// The first paragraph of that.
    pub fn summary(self) -> &'static str {
        self.explanation().lines().next().unwrap_or_default()
    }
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
