//! Reads one image from its mirrors or its source. All that follows the first manifest is asked for by digest.

use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use futures::future::ready;
use futures::stream::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;

use super::layer::{self, Changes};
use super::limits::Limits;
use super::tree::Tree;
use super::{Error, Fault, retry};
use crate::oci::documents::{DOCKER_INDEX, Descriptor, INDEX, Index, Manifest};
use crate::oci::platform::Platform;
use crate::programs::{Bar, Label, Progress};
use crate::registry::{self, Access, Client, Digest, Reference, Repository, Version};

/// How many chunks may wait between the network and the thread that unpacks them.
const BACKLOG: usize = 16;

/// What pulls and pushes share.
pub(super) struct Remote<'a> {
    pub client: Client,
    pub access: &'a Access,
    pub progress: &'a dyn Progress,
    pub limits: Limits,
}

/// An image whose name has been resolved.
pub(super) struct Pull<'a> {
    remote: &'a Remote<'a>,
    image: &'a Reference,
    places: Vec<Repository>,
    top: registry::Manifest,
}

/// An image for one platform.
pub(super) struct Outline {
    pub config: Value,
    pub layers: Vec<Descriptor>,
}

impl Outline {
    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = self.config["config"]["Labels"].as_object().into_iter().flatten();
        labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.config["config"]["Labels"][key].as_str()
    }
}

impl<'a> Remote<'a> {
    pub fn new(access: &'a Access, progress: &'a dyn Progress) -> Self {
        Self {
            client: Client::new(access.trust.clone()).insecure(access.insecure),
            access,
            progress,
            limits: Limits::default(),
        }
    }

    pub async fn resolve(&'a self, image: &'a Reference) -> Result<Pull<'a>, Error> {
        let mut places = self.access.places(image);
        if places.is_empty() {
            return Err(Error::Forbidden { image: image.to_string() });
        }
        let top = retry::ask(&mut places, |place| self.manifest(place, &image.version)).await;
        Ok(Pull { remote: self, image, top: top.map_err(unavailable(image, String::new()))?, places })
    }

    async fn manifest(&self, place: Repository, version: &Version) -> Result<registry::Manifest, registry::Error> {
        self.client.manifest(&place, version, self.access.auth.credentials(&place)).await
    }

    /// The chunks of a blob, which end in an error if it has another digest, or outgrows its size.
    pub async fn blob(
        &self,
        place: &Repository,
        blob: &Descriptor,
    ) -> Result<impl Stream<Item = Result<Bytes, registry::Error>> + Unpin + use<>, registry::Error> {
        let chunks = self.client.blob(place, &digest(blob)?, self.access.auth.credentials(place)).await?.chunks;
        let mut room = Some(blob.size);
        Ok(chunks.and_then(move |chunk| {
            room = room.and_then(|room| room.checked_sub(chunk.len() as u64));
            ready(room.map(|_| chunk).ok_or_else(|| registry::Error::Corrupt("longer than its manifest says".into())))
        }))
    }

    /// What is unpacked counts only once the whole layer has matched its digest.
    async fn layer(
        &self,
        place: Repository,
        blob: &Descriptor,
        folders: &'static [&'static str],
    ) -> Result<Result<Changes, Fault>, registry::Error> {
        let mut chunks = self.blob(&place, blob).await?;
        let name = format!("layer {:.12}", blob.digest.hex());
        let bar = Bar::start(Label { name: &name, progress: self.progress }, Some(blob.size));
        let ((sender, receiver), limits) = (mpsc::channel(BACKLOG), self.limits);
        let arriving = Arriving { receiver, chunk: Bytes::new() };
        let unpacking = tokio::task::spawn_blocking(move || layer::read(arriving, folders, limits));
        while let Some(chunk) = chunks.next().await.transpose()? {
            bar.advance(chunk.len() as u64);
            // If unpacking has given up, the digest still has to tell a bad image from a bad copy of it.
            drop(sender.send(chunk).await);
        }
        drop(sender);
        Ok(unpacking.await.unwrap_or_else(|cause| Err(Fault::Malformed(cause.to_string()))))
    }
}

impl Pull<'_> {
    /// The one that was asked for or that the tag stands for, which may be that of an index.
    pub fn digest(&self) -> &Digest {
        &self.top.digest
    }

    pub fn pinned(&self) -> Reference {
        self.image.pinned_to(self.digest().clone())
    }

    pub async fn outline(&mut self) -> Result<Outline, Error> {
        let (remote, limits, refuse) = (self.remote, self.remote.limits, Error::refusing(self.image));
        let mut document = self.top.clone();
        for depth in 0.. {
            if ![INDEX, DOCKER_INDEX].contains(&document.media_type) {
                break;
            } else if depth == limits.depth {
                return Err(refuse(Fault::TooLarge(format!("indexes more than {depth} deep"))));
            }
            let chosen = &parse(&document.bytes, "an index", limits).and_then(choose).map_err(&refuse)?;
            let request = |place| async move { remote.manifest(place, &Version::Digest(digest(chosen)?)).await };
            document = self.ask("manifest", chosen, request).await?;
        }
        let Manifest { config, layers } = &parse(&document.bytes, "a manifest", limits).map_err(&refuse)?;
        if config.size > limits.document_bytes {
            return Err(refuse(Fault::over("a configuration", limits.document_bytes)));
        }
        let request = |place| async move { remote.blob(&place, config).await?.try_collect::<Vec<_>>().await };
        let config = self.ask("configuration", config, request).await?.concat();
        let config = parse(&config, "a configuration", limits).map_err(&refuse)?;
        Ok(Outline { config, layers: layers.clone() })
    }

    /// What all the layers together have in `folders`.
    pub async fn unpack(&mut self, outline: &Outline, folders: &'static [&'static str]) -> Result<Tree, Error> {
        let (remote, limits, refuse) = (self.remote, self.remote.limits, Error::refusing(self.image));
        if outline.layers.len() > limits.layers {
            return Err(refuse(Fault::TooLarge(format!("more than {} layers", limits.layers))));
        } else if outline.layers.iter().any(|layer| layer.size > limits.layer_bytes) {
            return Err(refuse(Fault::over("a layer", limits.layer_bytes)));
        }
        let mut tree = Tree::default();
        for layer in &outline.layers {
            let changes = self.ask("layer", layer, |place| remote.layer(place, layer, folders)).await?;
            changes.and_then(|changes| tree.apply(changes, limits)).map_err(&refuse)?;
        }
        Ok(tree)
    }

    pub async fn ask<T, F: Future<Output = Result<T, registry::Error>>>(
        &mut self,
        what: &str,
        part: &Descriptor,
        request: impl Fn(Repository) -> F,
    ) -> Result<T, Error> {
        let part = format!("{what} {:.12} of ", part.digest.hex());
        retry::ask(&mut self.places, request).await.map_err(unavailable(self.image, part))
    }
}

fn unavailable(image: &Reference, part: String) -> impl FnOnce(Vec<(Repository, registry::Error)>) -> Error {
    move |attempts| Error::Unavailable { image: image.to_string(), part, attempts }
}

pub(super) fn digest(blob: &Descriptor) -> Result<Digest, registry::Error> {
    blob.digest.to_string().parse().map_err(|cause: registry::NameError| registry::Error::BadAnswer(cause.to_string()))
}

fn parse<T: DeserializeOwned>(bytes: &[u8], what: &str, limits: Limits) -> Result<T, Fault> {
    if bytes.len() as u64 > limits.document_bytes {
        return Err(Fault::over(what, limits.document_bytes));
    }
    serde_json::from_slice(bytes).map_err(|cause| Fault::Malformed(format!("{what} of it cannot be read ({cause})")))
}

/// Manifests are the same for every platform, so the usual one serves a machine that has none of its own.
fn choose(Index { manifests }: Index) -> Result<Descriptor, Fault> {
    let platform = |entry: &Descriptor| entry.platform.clone().unwrap_or_default();
    let is_usual = |platform: Platform| platform.os == "linux" && platform.architecture == "amd64";
    let own = manifests.iter().find(|entry| platform(entry).runs_here());
    own.or_else(|| manifests.iter().find(|entry| is_usual(platform(entry)))).cloned().ok_or_else(|| {
        let found = Vec::from_iter(manifests.iter().map(|entry| platform(entry).to_string()));
        Fault::Platform(if found.is_empty() { "no platform".into() } else { found.join(", ") })
    })
}

/// A download, for a thread that blocks.
struct Arriving {
    receiver: mpsc::Receiver<Bytes>,
    chunk: Bytes,
}

impl Read for Arriving {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = self.receiver.blocking_recv() else { return Ok(0) };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
