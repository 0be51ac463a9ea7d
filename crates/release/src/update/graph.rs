//! What an update service's graph says of one version.

use std::collections::BTreeMap;

use garboard_api::config::{ConditionStatus, Release};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most that ClusterVersion's status may list, of either kind.
const MOST_UPDATES: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Graph {
    nodes: Vec<Node>,
    edges: Option<Vec<(usize, usize)>>,
    conditional_edges: Option<Vec<ConditionalEdges>>,
}

#[derive(Deserialize)]
struct Node {
    version: String,
    payload: String,
    metadata: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
struct ConditionalEdges {
    edges: Vec<Edge>,
    /// Required, since a misspelt key would make the edges look safe.
    risks: Vec<Risk>,
}

#[derive(Deserialize)]
struct Edge {
    from: String,
    to: String,
}

/// Something that may go wrong in an update.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Risk {
    url: String,
    name: String,
    message: String,
    matching_rules: Vec<Rule>,
}

/// It goes into ClusterVersion, where `oc` would fail on any other shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    promql: Option<Query>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Query {
    promql: String,
}

/// Where a cluster can go from its version, newest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub(super) current: Release,
    pub(super) plain: Vec<Release>,
    pub(super) conditional: Vec<(Release, Vec<Risk>)>,
}

/// Why there is no advice. A variant's name is the reason of RetrievedUpdates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unadvised {
    /// The service could not be reached.
    #[error("{0}")]
    RemoteFailed(String),
    /// It answered with an error.
    #[error("{0}")]
    ResponseFailed(String),
    /// Its answer cannot be read.
    #[error("the answer is not an update graph ({0}); check spec.upstream")]
    ResponseInvalid(String),
    /// The channel does not carry the cluster's version.
    #[error("the channel does not have that version; choose another with `oc adm upgrade channel`")]
    VersionNotFound,
}

impl Advice {
    /// The largest graph that is read.
    pub const MOST_BYTES: usize = 32 << 20;

    /// Reads a graph for a cluster at `version`.
    pub fn read(graph: &[u8], version: &str) -> Result<Self, Unadvised> {
        let json = graph.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(graph);
        let Graph { nodes, edges, conditional_edges } =
            serde_json::from_slice(json).map_err(|error| Unadvised::ResponseInvalid(error.to_string()))?;
        let places: BTreeMap<&str, usize> = nodes.iter().zip(0..).map(|(node, at)| (&*node.version, at)).collect();
        let here = *places.get(version).ok_or(Unadvised::VersionNotFound)?;
        let dangling =
            |node: String| Unadvised::ResponseInvalid(format!("an edge leads to node {node}, which it lacks"));

        // A conditional edge beats a plain one, so that no risk is hidden.
        let mut targets: BTreeMap<usize, Option<Vec<Risk>>> =
            edges.into_iter().flatten().filter(|(from, _)| *from == here).map(|(_, to)| (to, None)).collect();
        for ConditionalEdges { edges, risks } in conditional_edges.into_iter().flatten() {
            for edge in edges.into_iter().filter(|edge| edge.from == version) {
                let to = *places.get(&*edge.to).ok_or_else(|| dangling(edge.to))?;
                targets.entry(to).or_default().get_or_insert_default().extend(risks.iter().cloned());
            }
        }

        let release = |at: usize| nodes.get(at).map(Node::release).ok_or_else(|| dangling(at.to_string()));
        let mut targets =
            targets.into_iter().map(|(at, risks)| Ok((release(at)?, risks))).collect::<Result<Vec<_>, _>>()?;
        targets.sort_by_cached_key(|(release, _)| std::cmp::Reverse(semver::Version::parse(&release.version).ok()));
        let (conditional, plain): (Vec<_>, Vec<_>) = targets.into_iter().partition(|(_, risks)| risks.is_some());
        Ok(Self {
            current: release(here)?,
            plain: plain.into_iter().take(MOST_UPDATES).map(|(release, _)| release).collect(),
            conditional: conditional
                .into_iter()
                .take(MOST_UPDATES)
                .map(|(it, risks)| (it, risks.unwrap_or_default()))
                .collect(),
        })
    }
}

impl Node {
    fn release(&self) -> Release {
        crate::payload::described(&self.version, &self.payload, self.metadata.as_ref())
    }
}

/// The status, reason and message of the condition Recommended.
///
/// A PromQL rule needs a Prometheus, which a Garboard cluster lacks, so only `Always` can decide a risk.
pub(super) fn recommendation(risks: &[Risk]) -> (ConditionStatus, String, String) {
    let (certain, unknown): (Vec<_>, Vec<_>) =
        risks.iter().partition(|risk| risk.matching_rules.iter().any(|rule| rule.r#type == "Always"));
    let lines = certain.iter().map(|risk| format!("{} {}", risk.message, risk.url));
    let doubts = unknown.iter().map(|risk| {
        format!(
            "Cannot tell whether the risk {} applies, as none of its rules can be evaluated: {} {}",
            risk.name, risk.message, risk.url
        )
    });
    let message = lines.chain(doubts).collect::<Vec<_>>().join("\n\n");
    let is_word = |name: &str| name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric());
    match (&certain[..], &unknown[..]) {
        ([], []) => (ConditionStatus::True, "NotExposedToRisks".into(), "No known risk applies to this cluster".into()),
        ([], _) => (ConditionStatus::Unknown, "EvaluationFailed".into(), message),
        ([only], []) if is_word(&only.name) => (ConditionStatus::False, only.name.clone(), message),
        ([_], []) => (ConditionStatus::False, "ExposedToRisks".into(), message),
        _ => (ConditionStatus::False, "MultipleReasons".into(), message),
    }
}
