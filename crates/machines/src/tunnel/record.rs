//! What a node remembers of its tunnels across a reboot.

use serde::{Deserialize, Serialize};

use super::peers;
use crate::ipsec::wanted::{Member, Mesh};

const VERSION: u32 = 1;

/// While a node has one, it boots with its traffic to and from other nodes closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The node itself, once it has been a member.
    pub own: Option<Member>,
    /// Its peers at that time.
    pub peers: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// A [`Record`] cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnreadableRecord {
    /// A later Garboard wrote it.
    #[error("it has format {0}, and this Garboard reads format {VERSION}; run the newer Garboard")]
    Newer(u32),
    /// It is not a record.
    #[error("it is damaged ({0}); remove it")]
    Damaged(String),
}

impl Record {
    /// Of a node that is in `mesh`.
    pub fn of(mesh: &Mesh) -> Self {
        Self { own: Some(mesh.own.clone()), peers: peers(mesh).cloned().collect() }
    }

    /// Reads what [`Self::text`] gave.
    pub fn read(text: &[u8]) -> Result<Self, UnreadableRecord> {
        let damaged = |error: serde_json::Error| UnreadableRecord::Damaged(error.to_string());
        let Stored { version, content } = serde_json::from_slice::<Stored<serde_json::Value>>(text).map_err(damaged)?;
        if version > VERSION {
            return Err(UnreadableRecord::Newer(version));
        }
        serde_json::from_value(content).map_err(damaged)
    }

    /// As it is stored.
    pub fn text(&self) -> String {
        serde_json::json!(Stored { version: VERSION, content: self }).to_string()
    }
}
