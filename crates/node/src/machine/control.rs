//! What a node's agent may ask of its services. Only root in the node can open the socket.

use std::io;

use garboard_host::socket::Listener;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::{Service, paths};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered once it is ready again.
    Restart(Service),
    Reboot,
}

/// The error is a cause and a next step.
pub(crate) async fn ask(request: Request) -> Result<(), String> {
    let exchange = async {
        let (mut stream, mut reply) = (UnixStream::connect(paths::CONTROL).await?, Vec::new());
        stream.write_all(&serde_json::to_vec(&request)?).await?;
        stream.shutdown().await?;
        stream.read_to_end(&mut reply).await?;
        io::Result::Ok(serde_json::from_slice(&reply)?)
    };
    exchange.await.map_err(|error| format!("the node's services do not answer: {error}; see the node's log"))?
}

/// One request at a time, for ever.
pub(super) async fn serve(listener: &Listener, fulfil: impl AsyncFn(Request) -> Result<(), String>) {
    loop {
        let (mut caller, mut request) = (listener.accept().await, Vec::new());
        let exchange = async {
            (&mut caller).take(1024).read_to_end(&mut request).await?;
            let reply = fulfil(serde_json::from_slice(&request)?).await;
            caller.write_all(&serde_json::to_vec(&reply)?).await
        };
        if let Err(error) = exchange.await {
            tracing::warn!("cannot answer the agent: {error}");
        }
    }
}
