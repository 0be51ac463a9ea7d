//! The kernel's encryption of packets.

mod leftovers;

use std::io;

use rtnetlink::sys::protocols::NETLINK_XFRM;
use rtnetlink::sys::{Socket, SocketAddr};

pub use self::leftovers::remove_marked;
use crate::namespace::Network;

/// Whether the kernel takes an ESP association with AES-GCM. It is tried in a namespace that is then thrown away.
pub fn is_in_kernel() -> io::Result<bool> {
    Network::create()?.enter(|| {
        let Ok(socket) = Socket::new(NETLINK_XFRM) else { return Ok(false) };
        socket.send_to(&new_association(), &SocketAddr::new(0, 0), 0)?;
        // The acknowledgement has its error number after the header.
        Ok(socket.recv_from_full()?.0.get(HEADER..HEADER + 4) == Some(&[0; 4]))
    })
}

const HEADER: usize = 16;
/// The size of `struct xfrm_usersa_info`.
const SA_INFO: usize = 224;
const NEW_SA: u16 = 0x10;
const REQUEST_AND_ACKNOWLEDGE: u16 = 1 | 4;

/// `XFRM_MSG_NEWSA`: a `struct xfrm_usersa_info`, and then `XFRMA_ALG_AEAD` with a key of zeros.
fn new_association() -> Vec<u8> {
    const AEAD: usize = 4 + 64 + 8 + 36;
    const ALG_AEAD: u16 = 18;
    const AF_INET: u16 = 2;
    const ESP: u8 = 50;
    const TUNNEL_MODE: u8 = 1;
    let (info, aead, length) = (HEADER, HEADER + SA_INFO, HEADER + SA_INFO + AEAD);
    let (destination, spi, protocol, source, family, mode) = (56, 72, 76, 80, 212, 214);
    let fields: [(usize, &[u8]); 14] = [
        (0, &(length as u32).to_ne_bytes()),
        (4, &NEW_SA.to_ne_bytes()),
        (6, &REQUEST_AND_ACKNOWLEDGE.to_ne_bytes()),
        (info + destination, &[192, 0, 2, 1]),
        (info + spi, &256u32.to_be_bytes()),
        (info + protocol, &[ESP]),
        (info + source, &[192, 0, 2, 2]),
        (info + family, &AF_INET.to_ne_bytes()),
        (info + mode, &[TUNNEL_MODE]),
        (aead, &(AEAD as u16).to_ne_bytes()),
        (aead + 2, &ALG_AEAD.to_ne_bytes()),
        (aead + 4, b"rfc4106(gcm(aes))"),
        // The bits of the key with its salt, and of the check value.
        (aead + 68, &288u32.to_ne_bytes()),
        (aead + 72, &128u32.to_ne_bytes()),
    ];
    let mut message = vec![0; length];
    fields.into_iter().for_each(|(at, bytes)| message[at..at + bytes.len()].copy_from_slice(bytes));
    message
}
