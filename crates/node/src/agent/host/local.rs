//! A local node. It has no systemd, and shares some of its folders with the host.

use std::path::Path;

use super::{Action, Changes, Config, Host, Root};
use crate::machine::control::{self, Request};
use crate::machine::{Service, paths};

/// containerd reads none of these.
const FOR_CRI_O: [&str; 2] = ["/etc/containers/", "/etc/crio/"];

pub(in crate::agent) struct LocalNode;

impl Host for LocalNode {
    fn open(&self, root: &Path) -> Result<Root, String> {
        let mut root = Root::open(root)?;
        let written = root.text(paths::BOOT_FILES)?.ok_or("this is not a local node; leave out --local-node")?;
        root.close(written.lines(), "a local node writes it at every boot");
        root.close(paths::OWN_FOLDERS, "a local node keeps its own state there");
        root.keep_to_one_mount(paths::LOCAL_PROGRAMS, paths::LOCAL_PROGRAMS_STORE);
        Ok(root)
    }

    fn only_stores(&self, changes: &Changes, config: &Config) -> Vec<String> {
        let units = changes.units.iter().filter(|name| config.units.contains_key(*name));
        let files = changes.files.iter().filter(|path| config.files.contains_key(*path));
        let under =
            |folders: &'static [&str]| files.clone().filter(|path| folders.iter().any(|it| path.starts_with(it)));
        let list = |names: Vec<&String>, fate: &str| (!names.is_empty()).then(|| format!("{names:?}: {fate}"));
        let has_keys = changes.has_ssh_keys && !config.ssh_keys.is_empty();
        let notes = [
            list(
                units.chain(under(&["/etc/systemd/"])).collect(),
                "written and not run, as a local node has no systemd",
            ),
            list(under(&FOR_CRI_O).collect(), "written and not read, as a local node runs containerd and not CRI-O"),
            has_keys.then(|| "SSH keys let nobody in, as a local node runs no SSH server".into()),
        ];
        notes.into_iter().flatten().collect()
    }

    async fn act(&self, action: &Action) -> Result<Option<String>, String> {
        let (Action::Reload(unit) | Action::Restart(unit)) = action else { return Ok(None) };
        // Neither can reload, and containers outlive both.
        let service = match unit.as_str() {
            "kubelet.service" => Service::Kubelet,
            "crio.service" => Service::Containerd,
            _ => return Ok(Some(format!("{unit} was not restarted or reloaded, as a local node has no systemd"))),
        };
        control::ask(Request::Restart(service)).await.map(|()| None)
    }

    async fn reboot(&self) -> Result<(), String> {
        control::ask(Request::Reboot).await
    }
}
