//! Stands between containerd and runc, to give a container the accounts that CRI-O would.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use serde_json::{Value, json};

use super::accounts::{self, Kind, Table};
use super::{Error, failed};

/// With this flag runc carries on when it cannot make a cgroup.
pub(super) const WITHOUT_CGROUPS: &str = "--rootless=true";
const LARGEST_TABLE: u64 = 8 << 20;

/// Turns into `runc`, after editing the bundle if the call creates a container. It returns only if that fails.
pub fn runtime(runc: &Path, arguments: &[OsString]) -> Error {
    let bundle = arguments.windows(2).find(|pair| pair[0] == "--bundle").map(|pair| Path::new(&pair[1]));
    if let Some(Err(error)) = bundle.map(|bundle| edit(bundle, arguments.contains(&WITHOUT_CGROUPS.into()))) {
        return failed("prepare a container")(error);
    }
    failed("run runc")(Command::new(runc).args(arguments).exec())
}

fn edit(bundle: &Path, is_without_cgroups: bool) -> io::Result<()> {
    let config = bundle.join("config.json");
    let mut spec: Value = serde_json::from_slice(&fs::read(&config)?)?;
    if let Some(linux) = spec["linux"].as_object_mut().filter(|_| is_without_cgroups) {
        // containerd 2 asks for a cgroup whatever it is told, and runc then insists on it.
        linux.retain(|key, _| !["cgroupsPath", "resources"].contains(&key.as_str()));
    }
    let root = File::open(bundle.join(spec["root"]["path"].as_str().unwrap_or("rootfs")))?;
    for kind in [Kind::Passwd, Kind::Group] {
        let destination = format!("/etc/{}", kind.name());
        let Some(table) = read_table(&root, &destination) else { continue };
        let Some(content) = accounts::completed(kind, &table, &spec) else { continue };
        let source = bundle.join(kind.name());
        fs::write(&source, content)?;
        fs::set_permissions(&source, Permissions::from_mode(table.mode & 0o666))?;
        let options = ["bind", "rw", "nodev", "noexec", "nosuid"];
        let mount = json!({ "type": "bind", "source": source.to_string_lossy(), "destination": destination, "options": options });
        spec["mounts"].as_array_mut().into_iter().for_each(|mounts| mounts.push(mount.clone()));
    }
    fs::write(config, spec.to_string())
}

/// The image is not trusted: its links resolve within it, and nothing is opened but a regular file of modest size.
fn read_table(root: &File, path: &str) -> Option<Table> {
    let within = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
    let found = File::from(openat2(root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), within).ok()?);
    let about = found.metadata().ok().filter(|about| about.is_file() && about.len() <= LARGEST_TABLE)?;
    let mut content = Vec::new();
    File::open(format!("/proc/self/fd/{}", found.as_raw_fd())).ok()?.read_to_end(&mut content).ok()?;
    Some(Table { content, mode: about.mode(), owner: about.uid(), group: about.gid() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_images_link_cannot_bring_in_a_file_of_the_node() {
        let (image, node) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        fs::write(&node, "secret").unwrap();
        fs::write(image.path().join("own"), "own").unwrap();
        for (name, target) in [("out", node.path()), ("in", Path::new("/own"))] {
            std::os::unix::fs::symlink(target, image.path().join(name)).unwrap();
        }
        let content = |path| read_table(&File::open(image.path()).unwrap(), path).map(|table| table.content);
        assert_eq!([content("/out"), content("/in"), content("/")], [None, Some(b"own".to_vec()), None]);
    }
}
