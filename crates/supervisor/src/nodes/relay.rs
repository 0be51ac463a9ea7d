//! Carries calls between the host's loopback and the nodes' network: to the API server, the resolver and the router.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;

const DNS_PATIENCE: Duration = Duration::from_millis(1500);
const LARGEST_ANSWER: usize = 4096;
/// Each takes a descriptor, and pods decide how many there are.
const MOST_QUESTIONS: usize = 256;

pub(super) async fn api(listener: TcpListener, port: u16) -> Infallible {
    to(listener, (Ipv4Addr::LOCALHOST, port).into()).await
}

pub(super) async fn to(listener: TcpListener, target: SocketAddr) -> Infallible {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    // Each takes two, there are three such relays, and the supervisor has other work.
    streams(listener, (files / 8).min(1 << 16) as usize, || vec![target]).await
}

/// Answers as the host's resolver does, whichever network or VPN the host is on by then.
pub(super) async fn dns((datagrams, listener): (UdpSocket, TcpListener), router: (&str, Ipv4Addr)) -> Infallible {
    let (socket, room) = (Arc::new(datagrams), Arc::new(Semaphore::new(MOST_QUESTIONS)));
    let questions = async {
        let (mut tasks, mut buffer) = (JoinSet::new(), [0; LARGEST_ANSWER]);
        loop {
            let Ok((length, asker)) = socket.recv_from(&mut buffer).await else { continue };
            if let Some(answer) = super::router::names::answer(&buffer[..length], router) {
                drop(socket.send_to(&answer, asker).await);
                continue;
            }
            let Ok(place) = room.clone().try_acquire_owned() else { continue };
            let (socket, question) = (socket.clone(), buffer[..length].to_vec());
            while tasks.try_join_next().is_some() {}
            tasks.spawn(async move { (socket.send_to(&answer(question).await, asker).await, place).0 });
        }
    };
    tokio::select! {
        never = questions => never,
        never = streams(listener, MOST_QUESTIONS, resolvers) => never,
    }
}

async fn streams(listener: TcpListener, most: usize, targets: impl Fn() -> Vec<SocketAddr>) -> Infallible {
    let mut tasks: JoinSet<io::Result<_>> = JoinSet::new();
    loop {
        let Ok((mut caller, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        if tasks.len() < most {
            let targets = targets();
            tasks.spawn(async move {
                let mut target = TcpStream::connect(&*targets).await?;
                caller.set_nodelay(true).and(target.set_nodelay(true))?;
                // A pod that is killed says no goodbye.
                rustix::net::sockopt::set_socket_keepalive(&caller, true)?;
                copy_bidirectional(&mut caller, &mut target).await
            });
        }
    }
}

async fn answer(mut question: Vec<u8>) -> Vec<u8> {
    for resolver in resolvers() {
        let ask = async {
            let any: IpAddr =
                if resolver.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
            let (socket, mut answer) = (UdpSocket::bind((any, 0)).await?, Vec::with_capacity(LARGEST_ANSWER));
            socket.connect(resolver).await?;
            socket.send(&question).await?;
            socket.recv_buf(&mut answer).await.map(|_| answer)
        };
        if let Ok(Ok(answer)) = timeout(DNS_PATIENCE, ask).await {
            return answer;
        }
    }
    // SERVFAIL, so that a pod on an offline host does not sit out every timeout.
    if let Some([flags, code]) = question.get_mut(2..4) {
        (*flags, *code) = (*flags | 0x80, 0x82);
    }
    question
}

fn resolvers() -> Vec<SocketAddr> {
    name_servers(&std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default())
}

/// As the C library reads them: the first three, or else this machine.
fn name_servers(resolv_conf: &str) -> Vec<SocketAddr> {
    let address = |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse().ok();
    let listed: Vec<IpAddr> = resolv_conf.lines().filter_map(address).take(3).collect();
    let servers = if listed.is_empty() { vec![Ipv4Addr::LOCALHOST.into()] } else { listed };
    servers.into_iter().map(|address| SocketAddr::new(address, 53)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_servers_are_read_as_the_host_reads_them() {
        let read = |text| Vec::from_iter(name_servers(text).iter().map(ToString::to_string));
        let text = "# nameserver 1.1.1.1\nsearch lan\nnameserver\t127.0.0.53 # stub\r\nnameserver x\nnameserver ::1";
        assert_eq!(read(text), ["127.0.0.53:53", "[::1]:53"]);
        assert_eq!(read(""), ["127.0.0.1:53"]);
    }
}
