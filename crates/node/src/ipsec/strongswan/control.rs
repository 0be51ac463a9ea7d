//! Talks to charon over its control socket.

use std::io;
use std::time::Duration;

use garboard_machines::ipsec::wanted::Mesh;
use garboard_machines::tunnel::vici::{self, Reply};
use garboard_machines::tunnel::{self, CHILD, Credentials, Engine, Survey};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

const PATIENCE: Duration = Duration::from_secs(15);
/// The daemon's own limit.
const LARGEST_PACKET: u32 = 512 << 10;
/// As a timeout, it has the daemon answer at once and carry on by itself.
const DO_NOT_WAIT: i32 = -1;

pub(super) struct Control(UnixStream);

impl Control {
    /// Gives the daemon a connection for each peer, and no other.
    pub async fn load(&mut self, mesh: &Mesh, credentials: &Credentials, engine: Engine) -> Result<(), String> {
        self.call("load-key", json!({ "type": "any", "data": credentials.key })).await?;
        for peer in tunnel::peers(mesh) {
            self.call("load-conn", tunnel::connection(mesh, peer, credentials, engine)).await?;
        }
        let (present, _) = self.call("get-conns", json!({})).await?;
        for name in present["conns"].as_array().into_iter().flatten() {
            if tunnel::peers(mesh).all(|peer| *name != peer.name) {
                self.call("unload-conn", json!({ "name": name })).await?;
            }
        }
        Ok(())
    }

    pub async fn associations(&mut self) -> Result<Vec<Value>, String> {
        Ok(self.call("list-sas", json!({})).await?.1)
    }

    /// Asks for the events through which [`Self::associations`] is answered, and so waits until the daemon serves.
    pub async fn open(stream: UnixStream) -> Result<Self, String> {
        let mut control = Self(stream);
        control.exchange("list-sa", vici::registration("list-sa")).await?;
        Ok(control)
    }

    /// What fails is found again by the next survey.
    pub async fn carry_out(&mut self, survey: &Survey) {
        let endings = survey.to_end.iter().map(|id| ("terminate", json!({ "ike-id": id, "force": true })));
        let beginnings = survey.to_begin.iter().map(|peer| ("initiate", json!({ "ike": peer, "child": CHILD })));
        for (command, mut arguments) in endings.chain(beginnings) {
            arguments["timeout"] = DO_NOT_WAIT.into();
            if let Err(error) = self.call(command, arguments).await {
                tracing::warn!("{error}");
            }
        }
    }

    async fn call(&mut self, command: &str, arguments: Value) -> Result<(Value, Vec<Value>), String> {
        self.exchange(command, vici::request(command, &arguments)).await
    }

    /// The answer, and the events that came before it.
    async fn exchange(&mut self, what: &str, packet: Option<Vec<u8>>) -> Result<(Value, Vec<Value>), String> {
        let attempt = async {
            let packet = packet.ok_or_else(|| io::Error::other("the request is too long"))?;
            self.0.write_all(&[&(packet.len() as u32).to_be_bytes(), &packet[..]].concat()).await?;
            let mut events = Vec::new();
            loop {
                let mut packet = vec![0; self.0.read_u32().await?.min(LARGEST_PACKET) as usize];
                self.0.read_exact(&mut packet).await?;
                match vici::reply(&packet).ok_or_else(|| io::Error::other("its answer cannot be read"))? {
                    Reply::Event(event) => events.push(event),
                    Reply::Answer(answer) if answer["success"] == "no" => {
                        return Err(io::Error::other(answer["errmsg"].as_str().unwrap_or_default()));
                    }
                    Reply::Answer(answer) => return Ok((answer, events)),
                }
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, attempt).await.unwrap_or_else(|late| Err(late.into()));
        outcome.map_err(|error| format!("strongSwan failed at {what}: {error}; see the node's charon.log"))
    }
}
