//! Certificates whose holder and lifetime may change from one day to the next.

use std::collections::BTreeSet;
use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use rcgen::PublicKeyData;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use crate::{Authority, BACKDATING, Error, Key, Subject, examine};

/// How long a certificate lasts.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// From when it is issued.
    pub validity: SignedDuration,
    /// It is reissued when this much is left.
    pub margin: SignedDuration,
}

impl Authority {
    /// As [`certify`](Self::certify), but `existing` also has to name just `subject`, and to be within `term`.
    pub fn keep_certified(
        &self,
        subject: &Subject,
        key: &Key,
        existing: &str,
        term: Term,
        now: Timestamp,
    ) -> Result<String, Error> {
        let will_do = examine(existing, &self.certificate, |certificate, life| {
            (life.start..life.end - term.margin.as_secs()).contains(&now.as_second())
                && life.end - life.start <= (term.validity + BACKDATING).as_secs()
                && *certificate.public_key().subject_public_key.data == *key.0.der_bytes()
                && names_just(certificate, subject)
        });
        if will_do == Some(true) { Ok(existing.into()) } else { self.issue(subject, key, term.validity, now) }
    }
}

fn names_just(certificate: &X509Certificate<'_>, subject: &Subject) -> bool {
    let host = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        GeneralName::IPAddress(bytes) => {
            let address = <[u8; 4]>::try_from(*bytes)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from));
            Some(address.ok()?.to_string())
        }
        _ => None,
    };
    let listed =
        certificate.subject_alternative_name().ok().flatten().into_iter().flat_map(|it| &it.value.general_names);
    let wanted =
        subject.hosts.iter().map(|host| host.parse::<IpAddr>().map_or_else(|_| host.clone(), |it| it.to_string()));
    let is_client = certificate.extended_key_usage().ok().flatten().is_some_and(|usage| usage.value.client_auth);
    certificate.subject().iter_common_name().map(|it| it.as_str().ok()).eq([Some(subject.name.as_str())])
        && certificate.subject().iter_organization().map(|it| it.as_str().ok()).eq(subject.group.map(Some))
        && BTreeSet::from_iter(listed.filter_map(host)) == BTreeSet::from_iter(wanted)
        && is_client == subject.is_client
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_reissued_for_a_reason_and_only_then() {
        let (now, new_key) = (Timestamp::from_second(1_800_000_000).unwrap(), || Key::read_or_generate("").unwrap());
        let (authority, key) = (Authority::new("ca", new_key(), "", now).unwrap(), new_key());
        let hosts = vec!["fd00:0::1".into(), "10.0.0.1".into(), "*.example.com".into()];
        let subject = Subject { name: "me".into(), group: Some("us"), hosts, is_client: true };
        let term = Term { validity: SignedDuration::from_mins(10), margin: SignedDuration::from_mins(2) };
        let first = authority.keep_certified(&subject, &key, "", term, now).unwrap();
        let stays = |by: &Authority, subject: &Subject, key: &Key, term, minutes| {
            by.keep_certified(subject, key, &first, term, now + SignedDuration::from_mins(minutes)).unwrap() == first
        };
        assert!(stays(&authority, &subject, &key, term, 7));
        assert!(!stays(&authority, &subject, &key, term, 8));
        assert!(!stays(&authority, &subject, &key, Term { validity: SignedDuration::from_mins(5), ..term }, 1));
        assert!(!stays(&authority, &subject, &new_key(), term, 1));
        assert!(!stays(&Authority::new("ca", new_key(), "", now).unwrap(), &subject, &key, term, 1));
        for other in [
            Subject { name: "you".into(), ..subject.clone() },
            Subject { group: None, ..subject.clone() },
            Subject { hosts: subject.hosts[1..].to_vec(), ..subject.clone() },
            Subject { is_client: false, ..subject.clone() },
        ] {
            assert!(!stays(&authority, &other, &key, term, 1), "{other:?}");
        }
    }
}
