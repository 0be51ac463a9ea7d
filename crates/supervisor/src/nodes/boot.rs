//! What it takes to run a real node, whichever cluster it is of.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use garboard_host::{cgroup, files, namespace, process, socket};
use garboard_images::programs::NodeProgram;
use garboard_machines::addressing::Addressing;
use garboard_node::machine::{self, Description, Folders, Machine};
use tokio::process::{Child, Command};

use super::Ground;
use crate::image_store::table::{SANDBOX, Table};
use crate::{Error, Folder};

/// How long a node gets to shut down.
pub(super) const GRACE: Duration = machine::GRACE.saturating_add(Duration::from_secs(3));
/// With these, containerd pulls through the same proxy as the host.
const PROXY_VARIABLES: [&str; 2] = ["HTTP_PROXY", "HTTPS_PROXY"];

pub(super) struct Boot<'a> {
    pub ground: &'a Ground,
    pub folder: &'a Folder,
    pub slot: u32,
    pub name: String,
}

impl Boot<'_> {
    /// Those of a node that sees the cluster's pull settings and volumes.
    pub fn folders(&self) -> Folders {
        let (folder, name) = (self.folder, &self.name);
        Folders {
            root: folder.node_root(name),
            mailbox: folder.mailbox(name),
            logs: folder.node_logs(name),
            images: folder.images(),
            shared: folder.shared_with_nodes(),
            volumes: folder.volumes(),
            cni_plugins: self.ground.programs.cni_plugins().into(),
        }
    }

    pub fn describe(&self, folders: Folders, addressing: Addressing, has_cloud: bool) -> Result<(), Error> {
        [&folders.mailbox, &folders.logs].into_iter().try_for_each(|path| files::create_folder(path))?;
        let programs =
            NodeProgram::ALL.map(|program| (program.name().into(), self.ground.programs.path(program).into())).into();
        let machine =
            Machine { name: self.name.clone(), slot: self.slot, addressing, cgroup: self.cgroup(), programs, folders };
        let sandbox_image = Table::read(self.folder)?.image_for(SANDBOX)?.to_string();
        let json = serde_json::to_vec(&Description { machine, sandbox_image, has_cloud })
            .map_err(Error::system("describe a node"))?;
        Ok(files::write(&self.folder.mailbox(&self.name).join(machine::DESCRIPTION), &json)?)
    }

    pub fn command(&self) -> Command {
        let mut command = crate::daemon::tied_command(self.folder, &process::own_binary());
        command.args(["run", "machine"]).arg(self.folder.mailbox(&self.name));
        command.env_clear().env("PATH", machine::SEARCH_PATH);
        let variable = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).ok();
        command.envs(PROXY_VARIABLES.iter().chain(&["GARBOARD_LOG"]).filter_map(|name| Some((name, variable(name)?))));
        let own = format!("{},{}", machine::API_HOST, self.ground.addressing.machines);
        command.env("NO_PROXY", format!("{own},{}", variable("NO_PROXY").unwrap_or_default()));
        command
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = self.ground.hub.network.enter(|| namespace::with_own_processes(|| command.spawn()))?;
        let identity = child.id().and_then(process::identity).unwrap_or_default();
        files::write(&self.folder.node_process(&self.name), identity.as_bytes()).map_err(io::Error::other)?;
        Ok(child)
    }

    /// Removes what is left of a node that has ended.
    pub async fn remove(&self) -> Result<(), Error> {
        self.cgroup().map(|group| cgroup::remove(&group)).transpose()?;
        let (folder, name) = (self.folder.clone(), self.name.clone());
        tokio::task::spawn_blocking(move || folder.remove_node(&name)).await.map_err(Error::system("remove a node"))?
    }

    fn cgroup(&self) -> Option<PathBuf> {
        self.ground.cgroup.as_ref().ok().map(|top| top.join(&self.name))
    }
}

/// The report of the node `name`, if it runs.
pub(crate) async fn ask(folder: &Folder, name: &str) -> Option<machine::Report> {
    serde_json::from_slice(&socket::ask(&folder.mailbox(name).join(machine::SOCKET)).await.ok()?).ok()
}
