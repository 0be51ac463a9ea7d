//! Makes the keys and certificates that a plan asks for.

use garboard_hosted::credentials::{Holder, Life, Mint, Pair};
use garboard_pki::{Authority, Error, Key, Subject, Term};
use jiff::Timestamp;

/// At this time.
pub(super) struct Minter(pub Timestamp);

/// A pair of the key in `stored`, or of a new one, and what `certify` gives for that.
fn pair(stored: &str, certify: impl FnOnce(Key) -> Result<String, Error>) -> Result<Pair, String> {
    let key = Key::read_or_generate(stored).map_err(|error| error.to_string())?;
    Ok(Pair { key: key.pem(), certificate: certify(key).map_err(|error| error.to_string())? })
}

impl Mint for Minter {
    fn authority(&self, name: &str, exists: Pair) -> Result<Pair, String> {
        pair(&exists.key, |key| Ok(Authority::new(name, key, &exists.certificate, self.0)?.certificate))
    }

    fn leaf(&self, holder: &Holder, issuer: &Pair, life: Life, exists: Pair) -> Result<Pair, String> {
        let Holder { name, group, hosts, is_client } = holder.clone();
        let term = Term { validity: life.validity, margin: life.validity.mul_f64(life.renewal) };
        pair(&exists.key, |key| {
            let authority = Authority::new("issuer", Key::read_or_generate(&issuer.key)?, &issuer.certificate, self.0)?;
            authority.keep_certified(
                &Subject { name, group, hosts, is_client },
                &key,
                &exists.certificate,
                term,
                self.0,
            )
        })
    }

    fn keys(&self, exists: &str) -> Result<Pair, String> {
        pair(exists, |key| Ok(key.public_pem()))
    }
}
