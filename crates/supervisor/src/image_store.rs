//! The image archives that every real node of a cluster imports, whenever it joins.

mod planes;
mod system;
pub(crate) mod table;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::files::{self, Doing};
use garboard_host::{lock, process, user};
use garboard_images::oci::{self, Image};
use jiff::Timestamp;

pub(crate) use self::planes::PLANE_SUBJECTS;
pub use self::planes::PlaneImage;
use crate::roster::Kind;
use crate::{Error, Folder, nodes};

/// How long a node may go without answering, as while it reboots.
const SILENCE: Duration = Duration::from_secs(60);

/// An archive is named `ORDER-SUBJECT.tar`. A later one with the same subject replaces it.
pub struct ImageStore(Folder);

impl ImageStore {
    /// The store of the cluster in `folder`.
    pub fn of(folder: &Folder) -> Self {
        Self(folder.clone())
    }

    /// Stores the images of a user's archive, and returns once every running node has them.
    pub async fn load(&self, archive: impl Read, tag: Option<&str>) -> Result<Vec<Image>, Error> {
        let roster = self.0.record()?.nodes;
        if !roster.is_networked() {
            return Err(Error::Input(
                "this cluster has no real node to hold an image; add one with `garboard node add`".into(),
            ));
        }
        files::create_folder(&self.0.images())?;
        self.drop_abandoned_drafts()?;
        let draft = tempfile::Builder::new().prefix(&format!(".{}.", std::process::id())).tempdir_in(self.0.images());
        let draft = draft.doing("write", &self.0.images())?;
        let draft = draft.path().join("archive");
        let images = oci::normalize(archive, tag, &draft)?;

        let mut subject = DefaultHasher::new();
        for Image { names, .. } in &images {
            let tags: Vec<_> = names.iter().filter(|name| !name.contains('@')).collect();
            if tags.is_empty() { names.hash(&mut subject) } else { tags.hash(&mut subject) }
        }
        let name = format!("{:014}-{:016x}.tar", Timestamp::now().as_millisecond(), subject.finish());
        let path = self.path(&name);
        std::fs::rename(&draft, &path).doing("write", &path)?;
        user::inherit_owner(&path);

        // The nodes of a stopped cluster import it when they next boot.
        let runs = || Ok(lock::holder(&self.0.supervisor_lock())?.is_some());
        let nodes =
            roster.real.difference(&roster.stopped).map(|slot| self.await_import(Kind::Real.name(*slot), &name, runs));
        if let Err(error) = futures::future::try_join_all(nodes).await {
            files::remove(&path)?;
            return Err(error);
        }
        self.drop_replaced_by(&name).map(|()| images)
    }

    async fn await_import(
        &self,
        node: String,
        archive: &str,
        runs: impl Fn() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut last_heard = tokio::time::Instant::now();
        let refusal = |cause: &str| Error::System { action: "load the image", cause: format!("{node}: {cause}") };
        while runs()? {
            match nodes::ask(&self.0, &node).await {
                Some(report) if report.imported.contains(archive) => break,
                Some(report) if report.is_ready(garboard_node::machine::Service::Containerd) => {
                    report.refused.get(archive).map_or(Ok(()), |cause| Err(refusal(cause)))?;
                    last_heard = tokio::time::Instant::now();
                }
                _ if last_heard.elapsed() > SILENCE => return Err(refusal("it does not run; see `garboard status`")),
                _ => {}
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.images().join(name)
    }

    /// Those of a load that was interrupted. Each is a folder named after its process.
    fn drop_abandoned_drafts(&self) -> Result<(), Error> {
        let owner = |name: &str| name.strip_prefix('.')?.split_once('.')?.0.parse().ok();
        let mut abandoned = files::names(&self.0.images())?;
        abandoned.retain(|name| owner(name).is_some_and(|pid| !process::is_alive(pid)));
        Ok(abandoned.iter().try_for_each(|name| files::remove(&self.path(name)))?)
    }

    fn drop_replaced_by(&self, kept: &str) -> Result<(), Error> {
        let subject = |name: &str| name.rsplit_once('-').map(|(_, subject)| subject.to_owned());
        let replaced =
            files::names(&self.0.images())?.into_iter().filter(|name| name != kept && subject(name) == subject(kept));
        Ok(replaced.map(|name| self.path(name)).try_for_each(|path| files::remove(&path))?)
    }
}
