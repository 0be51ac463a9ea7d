//! Assembles the images that a cluster cannot start without.

use std::path::Path;

use garboard_host::{files, process, user};
use garboard_images::oci::{self, OwnImage, Recipe};
use garboard_images::programs::{NodeProgram, NodePrograms};
use garboard_node::machine::PAUSE_IMAGE;

use super::table::{DNS, Entry, GARBOARD, SANDBOX, Table};
use super::{ImageStore, PlaneImage};
use crate::Error;

pub(super) const USER: &str = "65535";
/// A shell that waits for a child also collects the orphans of a pod that shares its processes.
const PAUSE: [&str; 3] = ["/bin/sh", "-c", "trap exit TERM; while :; do sleep 86400 & wait; done"];

/// The links that make BusyBox a shell and its tools.
pub(super) async fn applets(busybox: &Path) -> Result<Vec<(String, String)>, Error> {
    let applets = process::run(busybox, &["--list"], "").await;
    let applets = applets.map_err(Error::system("assemble the system images"))?;
    Ok(applets
        .lines()
        .filter(|applet| *applet != "busybox")
        .map(|applet| (format!("/bin/{applet}"), "busybox".into()))
        .collect())
}

impl ImageStore {
    /// Brings the table up to date: with what real nodes run, if their `programs` are given, and with Garboard's
    /// `own` image if that is wanted.
    pub(crate) async fn ensure_system_images(self, programs: Option<NodePrograms>, own: bool) -> Result<(), Error> {
        let links = match &programs {
            Some(programs) => applets(programs.path(NodeProgram::Busybox)).await?,
            None => Vec::new(),
        };
        let assemble = move || {
            if let Some(found) = programs {
                let programs = &[(found.path(NodeProgram::Busybox), "/bin/busybox")];
                let busybox = Recipe { name: PAUSE_IMAGE, programs, links: &links, entrypoint: &PAUSE, user: USER };
                self.ensure(SANDBOX, "busybox", &busybox)?;
                let dns = PlaneImage::dns(found.path(NodeProgram::Coredns));
                dns.with_recipe(|recipe| self.ensure(DNS, "coredns", recipe))?;
            }
            if own {
                self.ensure(GARBOARD, "garboard", &OwnImage::of(&process::own_binary()).recipe(OwnImage::NAME))?;
            }
            Ok(())
        };
        tokio::task::spawn_blocking(assemble).await.map_err(Error::system("assemble the system images"))?
    }

    pub(super) fn ensure(&self, entry: &str, subject: &str, recipe: &Recipe<'_>) -> Result<(), Error> {
        // Nodes import an archive of one name once, and those from before there was a table have only tags.
        let archive = format!("0.pinned.{}-{subject}.tar", recipe.fingerprint());
        let (path, mut table) = (self.path(&archive), Table::read(&self.0)?);
        if !path.exists() || table.images.get(entry).is_none_or(|listed| listed.archive != archive) {
            files::create_folder(&self.0.images())?;
            // It marks the folder as Garboard's, should the rest be interrupted.
            table.write(&self.0)?;
            let reference = oci::assemble_pinned(recipe, &path)?;
            user::inherit_owner(&path);
            table.images.insert(entry.into(), Entry { reference, archive: archive.clone() });
            table.write(&self.0)?;
        }
        self.drop_replaced_by(&archive)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Folder;

    #[test]
    fn the_table_follows_the_programs_and_outlasts_older_folders_and_damage() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, program) = (Folder::at(scratch.path()).unwrap(), scratch.path().join("program"));
        let name = "garboard.local/coredns:local";
        let recipe = Recipe { name, programs: &[(&program, "/p")], links: &[], entrypoint: &[], user: USER };
        let ensure = || {
            ImageStore::of(&folder).ensure(DNS, "coredns", &recipe)?;
            assert_eq!(files::names(&folder.images())?.len(), 2, "one archive and the table");
            Table::read(&folder)?.image_for(DNS)
        };
        fs::write(&program, "one").unwrap();
        let unpinned = folder.images().join(format!("0.{}-coredns.tar", recipe.fingerprint()));
        fs::create_dir(folder.images()).and_then(|()| fs::write(&unpinned, "")).unwrap();
        let first = ensure().unwrap();
        assert!(first.as_str().starts_with("garboard.local/coredns@sha256:") && !unpinned.exists(), "{first}");

        fs::write(folder.image_table(), "").unwrap();
        assert_eq!(ensure().unwrap(), first);
        fs::write(&program, "other").unwrap();
        assert_ne!(ensure().unwrap(), first);
        fs::write(folder.image_table(), r#"{"format": 2}"#).unwrap();
        assert!(matches!(ensure(), Err(Error::NewerFormat { .. })));
    }
}
