//! Ports on the loopback address.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

/// Fails if nothing could listen on `port`.
pub fn check(port: u16) -> io::Result<()> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(drop)
}

/// `N` different free ports in `range`, drawn at random, so that clusters which start together do not collide.
///
/// Keep `range` below 32768. From there on the kernel hands ports to outgoing connections, one of which could take a
/// port between this call and its use, or while its server restarts.
pub fn pick<const N: usize>(range: Range<u16>) -> Option<[u16; N]> {
    let random = RandomState::new();
    let mut candidates: Vec<u16> = range.collect();
    candidates.sort_by_cached_key(|port| random.hash_one(port));
    candidates.into_iter().filter(|port| check(*port).is_ok()).take(N).collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_port_is_never_picked() {
        let [port] = pick(19000..20000).unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        assert_eq!(pick::<1>(port..port + 1), None);
        drop(listener);
        assert_eq!(pick(port..port + 1), Some([port]));
    }
}
