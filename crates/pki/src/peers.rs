//! Certificates for keys that their holders keep to themselves, with which IPsec peers know each other.

use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, SubjectPublicKeyInfo};

use crate::{Authority, Error, Key, LEAF_LIFE, Subject, is_sound, is_valid, params};

const IPSEC_TUNNEL: [u64; 9] = [1, 3, 6, 1, 5, 5, 7, 3, 6];

impl Key {
    /// A PKCS #10 request in PEM, with `name` as its common name and its DNS name.
    pub fn request(&self, name: &str) -> Result<String, Error> {
        let mut params = CertificateParams::default();
        name_peer(&mut params, name)?;
        Ok(params.serialize_request(&self.0)?.pem()?)
    }

    /// Whether `certificate` is for this key, is from the first of `authorities`, and has a fifth of its life left.
    pub fn needs_no_other(&self, certificate: &str, authorities: &str, now: Timestamp) -> bool {
        is_sound(certificate, &self.0, authorities, now) == Some(true)
    }
}

impl Authority {
    /// A certificate for the peer `name`, whose public key info is given in DER. It lasts for `life`, or a year at most.
    pub fn certify_peer(
        &self,
        name: &str,
        public_key: &[u8],
        life: Option<SignedDuration>,
        now: Timestamp,
    ) -> Result<String, Error> {
        let key = SubjectPublicKeyInfo::from_der(public_key)?;
        let mut params = params(&Subject::default(), &key, now, life.unwrap_or(LEAF_LIFE).min(LEAF_LIFE))?;
        name_peer(&mut params, name)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::Other(IPSEC_TUNNEL.into())];
        Ok(params.signed_by(&key, &self.issuer)?.pem())
    }

    /// This authority's certificate, and then those of the `former` bundle that are still valid.
    pub fn bundle(&self, former: &str, now: Timestamp) -> String {
        let is_kept = |other: &&str| other.trim() != self.certificate.trim() && is_valid(other, other, now);
        let all = [&*self.certificate].into_iter().chain(certificates(former).filter(is_kept));
        all.map(|certificate| format!("{}\n", certificate.trim())).collect()
    }
}

/// Each certificate of a bundle.
pub fn certificates(bundle: &str) -> impl Iterator<Item = &str> {
    const END: &str = "-----END CERTIFICATE-----";
    bundle.split_inclusive(END).filter(|part| part.ends_with(END)).map(str::trim_start)
}

/// A node's name is a DNS name even where it looks like an address.
fn name_peer(params: &mut CertificateParams, name: &str) -> Result<(), Error> {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.subject_alt_names = vec![rcgen::SanType::DnsName(name.try_into()?)];
    Ok(())
}

#[cfg(test)]
mod tests {
    use rcgen::PublicKeyData;

    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap()
    }

    fn authority(now: Timestamp) -> Authority {
        Authority::new("test", Key::read_or_generate("").unwrap(), "", now).unwrap()
    }

    #[test]
    fn a_peer_renews_late_in_its_certificates_life_or_when_the_authority_is_replaced() {
        let (old, new, key) = (authority(day(0)), authority(day(0)), Key::read_or_generate("").unwrap());
        let certify = |days: i64| {
            let life = Some(SignedDuration::from_hours(24 * days));
            old.certify_peer("n1", &key.0.subject_public_key_info(), life, day(0)).unwrap()
        };
        let lasts = |days, until| key.needs_no_other(&certify(days), &old.certificate, day(until));
        assert_eq!([lasts(10, 7), lasts(10, 9), lasts(9999, 290), lasts(9999, 300)], [true, false, true, false]);
        assert!(!key.needs_no_other(&certify(10), &new.bundle(&old.certificate, day(1)), day(1)));
    }

    #[test]
    fn a_replaced_authority_stays_in_the_bundle_until_it_expires() {
        let (old, new) = (authority(day(0)), authority(day(3000)));
        let both = new.bundle(&old.bundle("rubbish", day(0)), day(3000));
        assert_eq!(Vec::from_iter(certificates(&both)), [new.certificate.trim(), old.certificate.trim()]);
        assert_eq!(new.bundle(&both, day(3001)), both);
        assert_eq!(new.bundle(&both, day(3700)), new.certificate);
    }
}
