//! What the controller tells all nodes. They cannot list Nodes, so it is also their list of peers.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Request;
use super::wanted::{Member, Mesh, Phase, Wanted};

/// The namespace of the directive's ConfigMap.
pub const NAMESPACE: &str = "garboard-system";
/// Its name.
pub const CONFIG_MAP: &str = "ipsec";

const HEAD_KEY: &str = "head";
const MEMBERS_KEY: &str = "members";
/// Of the directive, the evidence and the record.
const FORMAT: u64 = 1;

/// Something stored cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// A later Garboard wrote it.
    #[error("has format {0}, and this Garboard reads format {FORMAT}; run the newer Garboard that wrote it")]
    Newer(u64),
    /// No Garboard wrote it like this.
    #[error("is damaged: {0}")]
    Damaged(String),
}

pub(super) fn versioned(content: &impl Serialize) -> Value {
    let mut stored = json!(content);
    stored["version"] = FORMAT.into();
    stored
}

pub(super) fn unversioned<T: DeserializeOwned>(stored: &Value) -> Result<T, Unreadable> {
    match stored["version"].as_u64() {
        Some(FORMAT) => T::deserialize(stored).map_err(|error| Unreadable::Damaged(error.to_string())),
        Some(newer) if newer > FORMAT => Err(Unreadable::Newer(newer)),
        _ => Err(Unreadable::Damaged("it has no version".into())),
    }
}

/// All of a directive but its members.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// Grows with each change of phase, so that old evidence counts for nothing. At 0, encryption has never been on.
    pub epoch: u64,
    /// Where every node is to be.
    pub phase: Phase,
    /// Where those are that have not got there yet.
    pub previous: Phase,
    /// The last request that was taken up.
    pub request: Request,
}

/// A Node's place among the members.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seat {
    /// What its peers need to know.
    pub member: Member,
    /// A later Node of the same name has to join for itself.
    pub uid: String,
    /// No packet passes between a real node and a simulated one, so they are not each other's peers.
    pub is_simulated: bool,
}

impl Seat {
    /// The most that a line takes beside the name and the UID.
    pub(super) const OVERHEAD: usize = "  255.255.255.255 255.255.255.255/32 s\n".len();

    /// JSON would leave no room for 10,000 nodes.
    fn line(&self) -> String {
        let Member { name, address, pods } = &self.member;
        format!("{name} {} {address} {pods}{}\n", self.uid, if self.is_simulated { " s" } else { "" })
    }

    fn of_line(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.split(' '));
        let ([name, uid, address, pods], rest @ ([] | ["s"])) = words.split_first_chunk()? else { return None };
        let member = Member { name: (*name).into(), address: address.parse().ok()?, pods: pods.parse().ok()? };
        Some(Self { member, uid: (*uid).into(), is_simulated: !rest.is_empty() })
    }
}

/// The phase, and who takes part in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Directive {
    /// The phase.
    pub head: Head,
    /// The members, in order of joining. There are none at [`Phase::Off`].
    pub seats: Vec<Seat>,
}

impl Directive {
    /// Reads the ConfigMap's data.
    pub fn read(data: &BTreeMap<String, String>) -> Result<Self, Unreadable> {
        let text = |key: &str| data.get(key).ok_or_else(|| Unreadable::Damaged(format!("it has no key {key}")));
        let head = serde_json::from_str(text(HEAD_KEY)?).map_err(|error| Unreadable::Damaged(error.to_string()))?;
        let head = unversioned(&head)?;
        let seat = |line| Seat::of_line(line).ok_or_else(|| Unreadable::Damaged(format!("{line:?} is no member")));
        Ok(Self { head, seats: text(MEMBERS_KEY)?.lines().map(seat).collect::<Result<_, _>>()? })
    }

    /// The ConfigMap's data.
    pub fn data(&self) -> BTreeMap<String, String> {
        let members = self.seats.iter().map(Seat::line).collect();
        [(HEAD_KEY.into(), versioned(&self.head).to_string()), (MEMBERS_KEY.into(), members)].into()
    }

    /// Whether a node that has followed `held` so far goes on to this. One that is missing or old changes nothing.
    pub fn supersedes(&self, held: Option<&Self>) -> bool {
        self.head.epoch >= held.map_or(1, |held| held.head.epoch)
    }

    /// What the datapath of the Node with this name and UID is to do. `uid` is absent before the Node exists.
    pub fn wanted(&self, name: &str, uid: Option<&str>) -> Wanted {
        let is_own = |seat: &Seat| seat.member.name == name && Some(seat.uid.as_str()) == uid;
        let place = self.seats.iter().position(is_own).filter(|_| self.head.phase != Phase::Off);
        let Some((earlier, [own, later @ ..])) = place.map(|place| self.seats.split_at(place)) else {
            return if self.head.closes_outsiders() { Wanted::Closed } else { Wanted::Off };
        };
        let peers = |seats: &[Seat]| {
            seats.iter().filter(|seat| seat.is_simulated == own.is_simulated).map(|seat| seat.member.clone()).collect()
        };
        Wanted::On(Mesh {
            phase: self.head.phase,
            own: own.member.clone(),
            earlier: peers(earlier),
            later: peers(later),
            encapsulates: self.head.request.encapsulates,
        })
    }
}

impl Head {
    /// While members still send in clear, a node that is none yet may do so too, and loses nothing by joining.
    pub fn closes_outsiders(&self) -> bool {
        self.phase >= Phase::SendEncrypted
    }
}
