//! Fetches releases, and keeps their payloads by digest.

use std::fs::{self, DirEntry, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use garboard_release::Payload;
use tokio::task::spawn_blocking;

use super::remote::{Pull, Remote};
use super::{Error, FORMAT, FORMAT_LABEL, Fault, entry};
use crate::programs::Progress;
use crate::registry::{Access, Digest, Reference};

const ENDING: &str = ".release";
const PARTIAL: &str = ".partial-";
/// After this long, whoever was writing a partial entry is dead.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A release as an image held it.
pub struct Fetched {
    /// The repository that was asked for, even if a mirror answered, with the digest of its manifest or index.
    pub pinned: Reference,
    /// Its files.
    pub payload: Payload,
}

impl Fetched {
    /// The release in `image`, from its registry. No cache is asked, so only who may read it there gets it.
    pub async fn afresh(access: &Access, image: &Reference, progress: &dyn Progress) -> Result<Self, Error> {
        let remote = Remote::new(access, progress);
        let mut pull = remote.resolve(image).await?;
        Ok(Self { pinned: pull.pinned(), payload: payload_of(&mut pull, image, &remote).await? })
    }
}

/// A folder of payloads, which any number of processes may share.
#[derive(Clone, Debug)]
pub struct Store {
    cache: PathBuf,
}

impl Store {
    /// The folder is made when it gets its first entry.
    pub fn new(cache: PathBuf) -> Self {
        Self { cache }
    }

    /// The release in `image`, which is in the cache for good once this succeeds. A tag is always looked up.
    pub async fn fetch(&self, access: &Access, image: &Reference, progress: &dyn Progress) -> Result<Fetched, Error> {
        if let Some(payload) = self.cached(image).await {
            return Ok(Fetched { pinned: image.clone(), payload });
        }
        let remote = Remote::new(access, progress);
        let mut pull = remote.resolve(image).await?;
        let pinned = pull.pinned();
        if let Some(payload) = self.cached(&pinned).await {
            return Ok(Fetched { pinned, payload });
        }
        let payload = payload_of(&mut pull, image, &remote).await?;
        let (store, digest) = (self.clone(), pull.digest().clone());
        let kept = spawn_blocking(move || store.keep(&digest, &payload).map(|()| payload)).await;
        let payload = kept.map_err(io::Error::other).flatten().map_err(Error::writing(&self.cache))?;
        Ok(Fetched { pinned, payload })
    }

    /// The payload of an image named by digest, if the cache has it whole. No registry is asked.
    pub async fn cached(&self, image: &Reference) -> Option<Payload> {
        let digest = image.digest()?.clone();
        let path = self.path(&digest);
        spawn_blocking(move || entry::read(&digest, &fs::read(path).ok()?)).await.ok()?
    }

    /// Removes every entry but those of `images`, as far as it can. Other files are left alone.
    pub async fn keep_only(&self, images: &[Reference]) {
        let kept: Vec<PathBuf> = images.iter().filter_map(Reference::digest).map(|digest| self.path(digest)).collect();
        let is_unwanted = move |file: &DirEntry| {
            let name = file.file_name().to_string_lossy().into_owned();
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            let is_entry =
                name.strip_suffix(ENDING).is_some_and(|stem| stem.replace('-', ":").parse::<Digest>().is_ok());
            (is_entry && !kept.contains(&file.path())) || (name.starts_with(PARTIAL) && age() > Some(ABANDONED))
        };
        let cache = self.cache.clone();
        let prune = move || {
            let files = fs::read_dir(cache).into_iter().flatten().flatten();
            files.filter(is_unwanted).for_each(|file| drop(fs::remove_file(file.path())));
        };
        drop(spawn_blocking(prune).await);
    }

    /// Removes all but the `count` entries that were fetched last, as far as it can. It blocks.
    pub fn keep_newest(&self, count: usize) {
        let files = fs::read_dir(&self.cache).into_iter().flatten().flatten();
        let entries = files.filter(|file| file.file_name().to_string_lossy().ends_with(ENDING));
        let mut entries =
            Vec::from_iter(entries.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))));
        entries.sort();
        entries.iter().rev().skip(count).for_each(|(_, path)| drop(fs::remove_file(path)));
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        self.cache.join(format!("{}{ENDING}", digest.to_string().replace(':', "-")))
    }

    /// The entry is its owner's alone, since a release may hold Secrets.
    fn keep(&self, digest: &Digest, payload: &Payload) -> io::Result<()> {
        let cache = std::path::absolute(&self.cache)?;
        let missing = cache.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(&cache)?;
        let tar = entry::tar(payload)?;
        let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(&cache)?;
        file.write_all(entry::heading(digest, &tar).as_bytes())?;
        file.write_all(&tar)?;
        file.as_file().sync_all()?;
        file.persist(self.path(digest))?;
        cache.ancestors().take(missing + 1).try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

async fn payload_of(pull: &mut Pull<'_>, image: &Reference, remote: &Remote<'_>) -> Result<Payload, Error> {
    let refuse = Error::refusing(image);
    let outline = pull.outline().await?;
    if let Some(format) = outline.label(FORMAT_LABEL).filter(|format| *format != FORMAT) {
        return Err(refuse(Fault::NewerFormat(format.into())));
    }
    let tree = pull.unpack(&outline, &[Payload::TEMPLATES, Payload::FILES]).await?;
    let files = |folder| tree.files(folder, Payload::includes, remote.limits).map_err(&refuse);
    let payload = Payload { templates: files(Payload::TEMPLATES)?, files: files(Payload::FILES)? };
    if payload.files.iter().all(|file| file.name != Payload::MARKER) {
        return Err(refuse(Fault::NotARelease(Payload::MARKER)));
    }
    Ok(payload)
}
