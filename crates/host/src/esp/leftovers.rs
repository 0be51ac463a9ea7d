//! Associations and policies outlive an IKE daemon that is killed, and its successor does not know of them.

use std::io;

use rtnetlink::sys::protocols::NETLINK_XFRM;
use rtnetlink::sys::{Socket, SocketAddr};

use super::{HEADER, NEW_SA, REQUEST_AND_ACKNOWLEDGE, SA_INFO};

const ERROR: u16 = 2;
const DONE: u16 = 3;
const DELETE_SA: u16 = 0x11;
const GET_SA: u16 = 0x12;
const NEW_POLICY: u16 = 0x13;
const DELETE_POLICY: u16 = 0x14;
const GET_POLICY: u16 = 0x15;
const REQUEST_ALL: u16 = 0x301;
/// The size of `struct xfrm_userpolicy_info`.
const POLICY_INFO: usize = 168;
const MARK: u16 = 21;
const SET_MARK: u16 = 29;

/// Removes from this network namespace the policies and associations that match or set a mark within `bits`.
pub fn remove_marked(bits: u32) -> io::Result<()> {
    let Ok(socket) = Socket::new(NETLINK_XFRM) else { return Ok(()) };
    for listing in [GET_POLICY, GET_SA] {
        let listed = exchange(&socket, listing, REQUEST_ALL, &[])?;
        for (kind, body) in listed.iter().filter_map(|(kind, body)| deletion(*kind, body, bits)) {
            exchange(&socket, kind, REQUEST_AND_ACKNOWLEDGE, &body)?;
        }
    }
    Ok(())
}

/// The kind and the body of each answer.
fn exchange(socket: &Socket, kind: u16, flags: u16, body: &[u8]) -> io::Result<Vec<(u16, Vec<u8>)>> {
    let length = (HEADER + body.len()) as u32;
    let request = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    socket.send_to(&request, &SocketAddr::new(0, 0), 0)?;
    let mut answers = Vec::new();
    loop {
        let packet = socket.recv_from_full()?.0;
        let mut rest = &packet[..];
        while let Some(length) = at(rest, 0).map(|length| u32::from_ne_bytes(length) as usize) {
            let (kind, body) = at(rest, 4).zip(rest.get(HEADER..length)).ok_or(io::ErrorKind::InvalidData)?;
            match (u16::from_ne_bytes(kind), at(body, 0).map_or(0, i32::from_ne_bytes)) {
                (ERROR | DONE, 0) => return Ok(answers),
                (ERROR | DONE, error) => return Err(io::Error::from_raw_os_error(-error)),
                (kind, _) => answers.push((kind, body.to_vec())),
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// The request that deletes what is listed as `body`, if that has a mark within `bits`.
fn deletion(kind: u16, body: &[u8], bits: u32) -> Option<(u16, Vec<u8>)> {
    let (request, id, attributes) = match kind {
        // `struct xfrm_usersa_id`: the destination and the SPI, the family, the protocol.
        NEW_SA => (DELETE_SA, [body.get(56..76)?, body.get(212..214)?, body.get(76..77)?, &[0]], SA_INFO),
        // `struct xfrm_userpolicy_id`: the selector, the index, the direction.
        NEW_POLICY => {
            (DELETE_POLICY, [body.get(..56)?, body.get(156..160)?, body.get(160..161)?, &[0; 3]], POLICY_INFO)
        }
        _ => return None,
    };
    let [mark, set_mark] = [MARK, SET_MARK].map(|kind| attribute(body.get(attributes..)?, kind));
    let mut values = [mark, set_mark].into_iter().filter_map(|it| at(it?, 4).map(u32::from_ne_bytes));
    let is_ours = values.any(|value| value != 0 && value & !bits == 0);
    is_ours.then(|| (request, [&id.concat()[..], mark.unwrap_or_default()].concat()))
}

/// With its header.
fn attribute(mut rest: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(at(rest, 0)?)).max(4);
        if u16::from_ne_bytes(at(rest, 2)?) == kind {
            return rest.get(..length);
        }
        rest = rest.get(length.next_multiple_of(4)..)?;
    }
}

fn at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 0x70_0000;

    fn marking(kind: u16, value: u32) -> Vec<u8> {
        [&12u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value.to_ne_bytes(), &value.to_ne_bytes()].concat()
    }

    #[test]
    fn only_what_has_a_mark_within_the_bits_is_deleted() {
        let association = |more: &[u8]| [&super::super::new_association()[HEADER..], more].concat();
        let deleted = |more: &[u8]| deletion(NEW_SA, &association(more), BITS);
        let id = [&[192, 0, 2, 1][..], &[0; 12], &256u32.to_be_bytes(), &2u16.to_ne_bytes(), &[50, 0]].concat();
        let own = marking(MARK, 0x40_0000);
        assert_eq!(deleted(&own), Some((DELETE_SA, [&id[..], &own].concat())));
        assert_eq!(deleted(&marking(SET_MARK, 0x20_0000)), Some((DELETE_SA, id)));
        for other in [Vec::new(), marking(MARK, 0), marking(MARK, 7), marking(SET_MARK, 0x40_0001)] {
            assert_eq!(deleted(&other), None);
        }

        let policy = [&Vec::from_iter(0..POLICY_INFO as u8)[..], &own].concat();
        let id = [&policy[..56], &[156, 157, 158, 159, 160, 0, 0, 0], &own].concat();
        assert_eq!(deletion(NEW_POLICY, &policy, BITS), Some((DELETE_POLICY, id)));
        assert!((0..policy.len()).all(|length| deletion(NEW_POLICY, &policy[..length], BITS).is_none()));
    }
}
