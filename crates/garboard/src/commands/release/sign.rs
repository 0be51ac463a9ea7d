//! `garboard release sign`.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use garboard_api::yaml;
use garboard_host::files::Doing;
use garboard_images::release::Packed;
use garboard_images::signature::{self, MOST_IN_A_STORE, Signature};
use garboard_release::assembly::{Assembled, Findings, Order};
use garboard_release::digest_of;
use garboard_release::update::{Store, signature_map};
use garboard_supervisor::GivenRelease;
use serde_json::json;

use crate::BadInput;
use crate::output::{self, Output};
use crate::registries::{Registries, bad_file, read, read_text};

#[derive(Args)]
pub struct Sign {
    /// The release: an image, or a folder, which is signed as the image that `new --from-release` makes of it.
    release: PathBuf,
    /// The secret key, as `gpg --export-secret-keys` writes it.
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// A file whose first line is the key's passphrase.
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
    /// Add the signature to this folder, for a web server to publish, instead of printing a ConfigMap.
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

impl Sign {
    pub async fn run(self) -> Result<()> {
        let (key, passphrase) = (read(&self.key)?, self.passphrase_file.as_deref().map(read_text).transpose()?);
        let passphrase = passphrase.as_deref().and_then(|text| text.lines().next()).unwrap_or_default();
        let given = self.registries.release(&self.release, None).await?;
        let image = given.image.clone();
        let (name, digest) = identity(given)?;
        let Signature { signer, bytes } =
            signature::sign(&name, &digest, &key, passphrase).map_err(|cause| bad_file(&self.key, cause))?;

        let (map, stored) =
            (signature_map(&digest, &signer, &bytes), self.store.map(|it| add(&it, &digest, &bytes)).transpose()?);
        let stored = stored.map(|path| path.display().to_string());
        let text = match &stored {
            Some(path) => format!("Signed {digest} with the key {signer}, in {}\n", output::inert(path)),
            None => yaml::write(&map)?,
        };
        let report = json!({"image": image, "digest": digest, "signer": signer, "file": stored, "configMap": map});
        self.output.print(&report, |_| text)
    }
}

/// The name and the digest to sign.
fn identity(given: GivenRelease) -> Result<(String, String)> {
    if let Some((image, digest)) = given.image.as_deref().and_then(|image| Some((image, digest_of(image)?))) {
        return Ok((image.into(), digest.into()));
    }
    let order = Order {
        base: Some((given.origin.display().to_string(), given.payload)),
        allows_missing_images: true,
        ..Order::default()
    };
    let Assembled { payload, records, .. } = order.assemble(&Findings::new()).map_err(BadInput::because)?;
    let digest = Packed::new(&payload, &records.version.to_string())?.digest();
    Ok((format!("localhost/release@{digest}"), digest))
}

/// Takes the first free number, even while others sign.
fn add(store: &Path, digest: &str, signature: &[u8]) -> Result<PathBuf> {
    for path in (1..=MOST_IN_A_STORE).map(|number| store.join(Store::path(digest, number))) {
        path.parent().map(std::fs::create_dir_all).transpose().doing("create", store)?;
        match OpenOptions::new().write(true).create_new(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => {
                file.and_then(|mut file| file.write_all(signature)).doing("write", &path)?;
                return Ok(path);
            }
        }
    }
    bail!("{} has {MOST_IN_A_STORE} signatures of {digest}, and no more are read; remove some", store.display())
}
