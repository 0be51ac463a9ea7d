//! Tells pods and nodes that every name under the Routes' domain is the router.

use std::net::Ipv4Addr;

const HEADER: usize = 12;

/// The answer to a DNS message, if it asks about such a name.
pub fn answer(message: &[u8], (domain, router): (&str, Ipv4Addr)) -> Option<Vec<u8>> {
    let (mut at, mut name) = (HEADER, Vec::new());
    while let length @ 1..=63 = usize::from(*message.get(at)?) {
        name.push(b'.');
        name.extend(message.get(at + 1..at + 1 + length)?.to_ascii_lowercase());
        at += 1 + length;
    }
    let (question, is_one_query) = (message.get(HEADER..at + 5)?, message[2] & 0xf8 == 0 && message[4..6] == [0, 1]);
    if !is_one_query || message[at] != 0 || !name.strip_suffix(domain.as_bytes())?.ends_with(b".") {
        return None;
    }
    let wants_address = question.ends_with(&[0, 1, 0, 1]);
    let header = [message[0], message[1], 0x84 | message[2] & 1, 0x80, 0, 1, 0, wants_address.into(), 0, 0, 0, 0];
    // The question's name, by a pointer; type A; class IN; 30 seconds; four bytes.
    let record = [&[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4][..], &router.octets()].concat();
    Some([&header[..], question, if wants_address { &record } else { &[] }].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_questions_about_the_domain_are_answered() {
        let ask = |name: &[u8], kind: u8| [&[7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0], name, &[0, 0, kind, 0, 1]].concat();
        let answer = |message: &[u8]| answer(message, ("apps.x", [10, 0, 0, 3].into()));
        let own = ask(b"\x01w\x04APPS\x01x", 1);
        assert!(answer(&own).unwrap().ends_with(&[10, 0, 0, 3]));
        assert_eq!(answer(&ask(b"\x01w\x04apps\x01x", 28)).unwrap()[7], 0);
        assert_eq!(answer(&ask(b"\x06myapps\x01x", 1)), None);
        assert!((0..own.len()).all(|length| answer(&own[..length]).is_none()));
    }
}
