//! OpenPGP, through rPGP. The library checks the mathematics, and leaves expiry, revocation and purpose to its caller.

use std::io::Read;

use pgp::composed::{Message, MessageBuilder, PublicOrSecret, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{self, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, SigningKey, Tag, Timestamp, VerifyingKey};

use super::{MOST_BYTES, Signature};

const UNFIT: &str = "it has expired, is revoked, or is not for signing; use another key";
const BEGIN: &str = "-----BEGIN PGP";

/// Public keys, any of which may sign.
pub(super) struct Keyring(Vec<SignedPublicKey>);

impl Keyring {
    pub fn read(file: &[u8]) -> Result<Self, String> {
        let public = |key| match key {
            PublicOrSecret::Public(key) => key,
            PublicOrSecret::Secret(key) => key.to_public_key(),
        };
        Ok(Self(keys(file, "--export")?.into_iter().map(public).collect()))
    }

    pub fn check_can_sign(&self) -> Result<(), String> {
        let mut signers = self.0.iter().flat_map(|certificate| signers(certificate, Timestamp::now()));
        signers.any(|(_, standing)| standing.is_ok()).then_some(()).ok_or(UNFIT.into())
    }

    /// What `signature` holds, if a key of this ring signed it. The error says what is wrong with it.
    pub fn open(&self, signature: &[u8]) -> Result<Vec<u8>, String> {
        let damaged = || "a signature is not a signed OpenPGP message".to_owned();
        let message = Message::from_reader(signature).and_then(|(message, _)| message.decompress());
        let mut message = message.ok().filter(Message::is_signed).ok_or_else(damaged)?;
        let mut content = Vec::new();
        let read = (&mut message).take(MOST_BYTES as u64).read_to_end(&mut content);
        read.ok().filter(|length| *length < MOST_BYTES).ok_or_else(damaged)?;

        let now = Timestamp::now();
        for (key, standing) in self.0.iter().flat_map(|certificate| signers(certificate, now)) {
            let Ok(good) = message.verify(key) else { continue };
            standing.map_err(|fault| format!("the key {:X} has signed, but {fault}", key.fingerprint()))?;
            if matches!(good.hash_alg(), Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)) {
                return Err("a signature uses a broken hash, such as SHA-1".into());
            }
            let has_lapsed = has_lapsed(good.created().unwrap_or_default(), good.signature_expiration_time(), now);
            return if has_lapsed { Err("a signature has expired".into()) } else { Ok(content) };
        }
        Err("a signature is by another key, or has been altered".into())
    }
}

pub(super) fn sign(content: Vec<u8>, key_file: &[u8], passphrase: &str) -> Result<Signature, String> {
    let [PublicOrSecret::Secret(secret)] = &keys(key_file, "--export-secret-keys")?[..] else {
        return Err("it must hold exactly one secret key; write it with `gpg --armor --export-secret-keys NAME`".into());
    };
    let public = secret.to_public_key();
    let usable: Vec<_> = signers(&public, Timestamp::now()).filter(|(_, standing)| standing.is_ok()).collect();
    // The newest subkey first, since a primary key is often kept elsewhere.
    let subkeys = secret.secret_subkeys.iter().rev().map(|subkey| &subkey.key as &dyn SigningKey);
    let mut keys = subkeys.chain([&secret.primary_key as &dyn SigningKey]);
    let key = keys.find(|key| usable.iter().any(|(usable, _)| usable.fingerprint() == key.fingerprint()));
    let key = key.ok_or(UNFIT)?;

    let mut message = MessageBuilder::from_bytes("", content);
    message.sign(key, passphrase.into(), key.hash_alg());
    let bytes = message.to_vec(rand::rngs::OsRng);
    let bytes = bytes.map_err(|_| match passphrase {
        "" => "it is locked; give its passphrase with --passphrase-file",
        _ => "the passphrase does not unlock it; check that file's first line, and save it as UTF-8",
    })?;
    Ok(Signature { signer: format!("{:X}", secret.primary_key.fingerprint()), bytes })
}

/// The keys of a binary file, or of every armoured block in a text.
fn keys(file: &[u8], export: &str) -> Result<Vec<PublicOrSecret>, String> {
    let text = garboard_api::yaml::text(file).unwrap_or_default();
    let text: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let mut blocks: Vec<_> = text.match_indices(BEGIN).map(|(start, _)| &text.as_bytes()[start..]).collect();
    if blocks.is_empty() {
        blocks.push(file);
    }
    let read = |block| PublicOrSecret::from_reader_many_buf(block)?.0.collect::<Result<Vec<_>, _>>();
    let keys = blocks.into_iter().map(read).collect::<Result<Vec<_>, _>>().unwrap_or_default().concat();
    Some(keys)
        .filter(|keys| !keys.is_empty())
        .ok_or(format!("it is not an OpenPGP key; write it with `gpg --armor {export} NAME`"))
}

/// Whether a key may sign now.
type Standing = Result<(), &'static str>;

/// The primary key and the subkeys of a certificate.
fn signers(certificate: &SignedPublicKey, now: Timestamp) -> impl Iterator<Item = (&dyn VerifyingKey, Standing)> {
    let (primary, details) = (&certificate.primary_key, &certificate.details);
    // Other people's certifications say nothing about the key.
    let on_users = details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|it| it.verify_certification(primary, Tag::UserId, &user.id).is_ok())
    });
    let direct = details.direct_signatures.iter().filter(|it| it.verify_key(primary).is_ok());
    let own = on_users.filter(|it| it.typ() != Some(SignatureType::CertRevocation)).chain(direct).max_by_key(created);
    let is_revoked = details.revocation_signatures.iter().any(|it| it.verify_key(primary).is_ok());
    let whole = life(primary, own, is_revoked, now);

    let subkeys = certificate.public_subkeys.iter().map(move |subkey| {
        let of_type = |wanted| subkey.signatures.iter().filter(move |it| it.typ() == Some(wanted));
        let binding = of_type(SignatureType::SubkeyBinding).max_by_key(created);
        let binding = binding.filter(|_| subkey.verify_bindings(primary).is_ok());
        let is_revoked = of_type(SignatureType::SubkeyRevocation).next().is_some();
        (&subkey.key as &dyn VerifyingKey, whole.and(life(&subkey.key, binding, is_revoked, now)).and(purpose(binding)))
    });
    [(primary as &dyn VerifyingKey, whole.and(purpose(own)))].into_iter().chain(subkeys)
}

fn created(signature: &&packet::Signature) -> Option<u32> {
    signature.created().map(Timestamp::as_secs)
}

fn life(key: &dyn KeyDetails, binding: Option<&packet::Signature>, is_revoked: bool, now: Timestamp) -> Standing {
    match binding {
        _ if is_revoked => Err("it is revoked"),
        None => Err("it has no valid self-signature"),
        Some(binding) if has_lapsed(key.created_at(), binding.key_expiration_time(), now) => Err("it has expired"),
        Some(_) => Ok(()),
    }
}

fn purpose(binding: Option<&packet::Signature>) -> Standing {
    binding.is_some_and(|binding| binding.key_flags().sign()).then_some(()).ok_or("it is not for signing")
}

fn has_lapsed(since: Timestamp, life: Option<ExpirationDuration>, now: Timestamp) -> bool {
    life.and_then(ExpirationDuration::as_secs).is_some_and(|life| since.as_secs().saturating_add(life) <= now.as_secs())
}
