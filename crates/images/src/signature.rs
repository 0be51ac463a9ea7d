//! Signatures of release images: OpenPGP messages that hold a [`Claim`], as skopeo and OpenShift write them.

#[cfg_attr(feature = "signatures", path = "signature/openpgp.rs")]
#[cfg_attr(not(feature = "signatures"), path = "signature/absent.rs")]
mod engine;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

use garboard_release::update::{Claim, Store};

use self::engine::Keyring;
use crate::registry::Trust;
use crate::web::{self, Server, without_credentials};

/// The largest signature that is read, and the most that one may unpack to.
pub const MOST_BYTES: usize = 64 << 10;
/// How many signatures of one digest a store is asked for.
pub const MOST_IN_A_STORE: usize = 32;

/// A signature that has been made.
pub struct Signature {
    /// The fingerprint of the key.
    pub signer: String,
    /// The OpenPGP message.
    pub bytes: Vec<u8>,
}

/// Signs `digest`, of the image `name`, with the secret key in `key_file`. The error is a cause and a next step.
pub fn sign(name: &str, digest: &str, key_file: &[u8], passphrase: &str) -> Result<Signature, String> {
    engine::sign(Claim::bytes(name, digest), key_file, passphrase)
}

/// Whether `text` is a keyring that a release can publish. The error is a cause and a next step.
pub fn check_keyring(text: &str) -> Result<(), String> {
    let advice = "write the public key with `gpg --armor --export NAME`";
    if text.contains("PRIVATE KEY BLOCK") {
        return Err(format!("it holds a secret key, which the release would publish; {advice}"));
    } else if !text.contains("PUBLIC KEY BLOCK") {
        return Err(format!("it is not an armoured OpenPGP key; {advice}"));
    }
    Keyring::read(text.as_bytes())?.check_can_sign()
}

/// A search for a signature of one digest by each of some keyrings.
pub struct Verification {
    digest: String,
    /// The keyrings that have yet to be found signing, by name.
    unsatisfied: BTreeMap<String, Keyring>,
    /// What was wrong with the signatures and stores that were tried.
    remarks: BTreeSet<String>,
}

impl Verification {
    /// Begins the search. The error says why no signature could be good.
    pub fn new(digest: &str, keyrings: &BTreeMap<String, String>) -> Result<Self, String> {
        if keyrings.is_empty() {
            return Err(
                "the running release trusts no key; build releases with `garboard release new --verify-with KEY`, \
                        and use --force this once"
                    .into(),
            );
        }
        let read = |(name, text): (&String, &String)| match Keyring::read(text.as_bytes()) {
            Ok(keyring) => Ok((name.clone(), keyring)),
            Err(cause) => Err(format!("the running release's {name} cannot be used: {cause}")),
        };
        let unsatisfied = keyrings.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Self { digest: digest.into(), unsatisfied, remarks: BTreeSet::new() })
    }

    /// Takes one signature into account.
    pub fn consider(&mut self, signature: &[u8]) {
        self.unsatisfied.retain(|_, keyring| {
            let outcome = keyring.open(signature).and_then(|claim| Claim::check(&claim, &self.digest));
            outcome.map_err(|remark| self.remarks.insert(remark)).is_err()
        });
    }

    /// Considers what the store at `url` has, for as long as a signature is wanted.
    pub async fn search(&mut self, url: &str, trust: &Trust) {
        let server = tokio::sync::OnceCell::new();
        for number in 1..=MOST_IN_A_STORE {
            if self.unsatisfied.is_empty() {
                return;
            }
            let path = Store::path(&self.digest, number);
            let found = match url.strip_prefix("file://") {
                Some(folder) => read_file(&Path::new(folder).join(path)).map_err(|error| error.to_string()),
                None => match async {
                    server.get_or_try_init(|| Server::at(url, trust)).await?.file(&path, MOST_BYTES).await
                }
                .await
                {
                    Err(web::Error::NotFound) => Ok(None),
                    other => other.map(Some).map_err(|error| error.to_string()),
                },
            };
            match found {
                Ok(Some(signature)) => self.consider(&signature),
                Ok(None) => return,
                Err(cause) => {
                    return self.remark(format!("the store {} cannot be read: {cause}", without_credentials(url)));
                }
            }
        }
    }

    /// Notes something that may explain a failure.
    pub fn remark(&mut self, remark: String) {
        self.remarks.insert(remark);
    }

    /// Whether every keyring has signed, and if not, why.
    pub fn verdict(self) -> Result<(), String> {
        if self.unsatisfied.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(self.unsatisfied.into_keys()).join(", ");
        let remarks = Vec::from_iter(self.remarks.into_iter().take(10)).join("; ");
        let why = if remarks.is_empty() { "it is unsigned" } else { &remarks };
        Err(format!("{} has no good signature by {names} ({why}); sign it with `garboard release sign`", self.digest))
    }
}

fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    // Opening a pipe would block.
    if !path.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MOST_BYTES as u64).read_to_end(&mut bytes).map(|_| Some(bytes))
}
