//! The API server's way to kubelets, pods and Services: an HTTP CONNECT proxy on a Unix socket, as its egress
//! selector expects one.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_host::socket::Listener;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::hub::Hub;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: u64 = 4096;

pub(super) async fn serve(listener: Listener, hub: &Hub) -> Infallible {
    let mut open = FuturesUnordered::new();
    loop {
        tokio::select! {
            caller = listener.accept() => open.push(carry(caller, hub)),
            Some(_) = open.next() => {}
        }
    }
}

async fn carry(caller: UnixStream, hub: &Hub) -> io::Result<()> {
    let mut caller = BufReader::new(caller);
    let target = timeout(PATIENCE, read_target(&mut caller)).await??;
    match timeout(PATIENCE, dial(&target, hub)).await.unwrap_or_else(|late| Err(late.into())) {
        Ok(mut stream) => {
            stream.set_nodelay(true)?;
            caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut caller, &mut stream).await.map(drop)
        }
        // The API server quotes this line to the user.
        Err(error) => caller.write_all(format!("HTTP/1.1 502 {}\r\n\r\n", error.kind()).as_bytes()).await,
    }
}

async fn read_target(caller: &mut BufReader<UnixStream>) -> io::Result<String> {
    let (mut request, mut head) = (caller.take(LONGEST_REQUEST), String::new());
    while !head.ends_with("\r\n\r\n") && request.read_line(&mut head).await? > 0 {}
    let target = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next());
    target.map(String::from).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// What is not the cluster's is the host's: an ExternalName Service leads to `platform` on loopback, for one.
async fn dial(target: &str, hub: &Hub) -> io::Result<TcpStream> {
    match target.parse::<SocketAddrV4>() {
        Ok(address) if hub.addressing.contains(*address.ip()) => hub.socket()?.connect(SocketAddr::V4(address)).await,
        _ => TcpStream::connect(target).await,
    }
}
