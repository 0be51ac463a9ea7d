//! A node's file system: a folder of its own, into which the host's programs and libraries are lent read-only.
//!
//! So what a pod writes through a `hostPath` lands in the cluster's folder, and not on the host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use garboard_host::files::{self, Doing};
use garboard_host::mounts::{self, MountFlags};
use garboard_host::{FileError, cgroup, process};
use uuid::Uuid;

use super::settings::{self, Disk};
use super::{Description, Machine, paths};

/// Those that the host lacks are left out.
const LENT: [&str; 14] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/nix",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/pki",
    "/etc/ssl/certs",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
];

/// The host's disks are not among them.
const DEVICES: [&str; 8] = ["full", "fuse", "net/tun", "null", "random", "tty", "urandom", "zero"];

/// The kubelet insists on these, and would set them for the whole machine. It is shown them instead.
const SHOWN_SYSCTLS: [(&str, &str); 6] = [
    ("/proc/sys/kernel/keys/root_maxbytes", "25000000"),
    ("/proc/sys/kernel/keys/root_maxkeys", "1000000"),
    ("/proc/sys/kernel/panic", "10"),
    ("/proc/sys/kernel/panic_on_oops", "1"),
    ("/proc/sys/vm/overcommit_memory", "1"),
    ("/proc/sys/vm/panic_on_oom", "0"),
];

const BTRFS: u64 = 0x9123_683e;
const ZFS: u64 = 0x2fc1_2fc1;

/// Builds the node's root, moves into it, and writes its settings.
pub(super) fn enter(description @ Description { machine, .. }: &Description) -> Result<Disk, FileError> {
    let hosts = fs::read_to_string("/etc/hosts").unwrap_or_default();
    let root = Root(&machine.folders.root);
    mounts::make_private()?;
    fs::create_dir_all(root.0).doing("create", root.0)?;
    mounts::bind(root.0, root.0)?;
    root.mount_kernel(machine)?;
    root.lend(machine)?;
    mounts::pivot(root.0)?;

    let (shown, own) = (Path::new(paths::LOCAL_PROGRAMS), Path::new(paths::LOCAL_PROGRAMS_STORE));
    if shown.is_dir() {
        fs::create_dir_all(own).doing("create", own)?;
        mounts::bind(own, shown)?;
    }
    let mut written = Vec::new();
    for (name, target) in [
        ("/dev/fd", "/proc/self/fd"),
        ("/dev/kmsg", "null"),
        ("/dev/ptmx", "pts/ptmx"),
        ("/var/run", "../run"),
        ("/var/lib/kubelet/config.json", &format!("{}/config.json", paths::SHARED)),
    ] {
        make_parent(name)?;
        files::link(Path::new(target), Path::new(name))?;
        written.push(name);
    }
    let boot_id = Uuid::new_v4().to_string();
    for (index, (path, value)) in SHOWN_SYSCTLS.into_iter().chain([(paths::BOOT_ID, &*boot_id)]).enumerate() {
        let stand_in = format!("/run/sysctl/{index}");
        write(&stand_in, &format!("{value}\n"), 0o644)?;
        mounts::bind(Path::new(&stand_in), Path::new(path))?;
    }
    for (path, content) in settings::first_files(&Uuid::new_v4().simple().to_string()) {
        if fs::metadata(path).map_or(true, |about| about.len() == 0) {
            write(path, &content, if path == "/etc/shadow" { 0o600 } else { 0o644 })?;
        }
    }
    let disk = examine_disk()?;
    for (path, content) in settings::files(description, disk, &hosts) {
        write(path, &content, if path == paths::RUNTIME { 0o755 } else { 0o644 })?;
        written.push(path);
    }
    write(paths::BOOT_FILES, &written.join("\n"), 0o644)?;
    Ok(disk)
}

struct Root<'a>(&'a Path);

impl Root<'_> {
    fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    fn mount_kernel(&self, machine: &Machine) -> Result<(), FileError> {
        let (none, plain) = (MountFlags::empty(), MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC);
        for (kind, path, flags, options) in [
            ("proc", "/proc", plain, ""),
            ("sysfs", "/sys", plain | MountFlags::RDONLY, ""),
            ("tmpfs", "/run", none, "mode=755"),
            ("tmpfs", "/tmp", none, "mode=1777"),
            ("tmpfs", "/dev", none, "mode=755"),
            ("tmpfs", "/dev/shm", none, "mode=1777"),
            ("devpts", "/dev/pts", none, "newinstance,ptmxmode=0666"),
            ("tmpfs", paths::PROGRAMS, none, "mode=755"),
            ("tmpfs", paths::CNI_RESULTS, none, "mode=700"),
        ] {
            mounts::mount(kind, &self.at(path), flags, options)?;
        }
        let mut devices = DEVICES.iter().map(|name| Path::new("/dev").join(name)).filter(|device| device.exists());
        devices.try_for_each(|device| mounts::bind(&device, &self.at(&device)))?;
        match machine.cgroup {
            Some(_) => mounts::mount("cgroup2", &self.at(cgroup::ROOT), plain, ""),
            // The kubelet must find them, and nothing in the node may change them.
            None => mounts::bind_read_only(Path::new(cgroup::ROOT), &self.at(cgroup::ROOT)),
        }
    }

    fn lend(&self, Machine { programs, folders, .. }: &Machine) -> Result<(), FileError> {
        for path in LENT.map(Path::new).into_iter().filter(|path| path.exists()) {
            mounts::bind_read_only(path, &self.at(path))?;
        }
        for (name, program) in programs {
            let target = self.at(paths::PROGRAMS).join(name);
            // Since 1.2, runc runs itself again through an overlay of its folder, and an overlay shows no mounts.
            if name == "runc" {
                fs::copy(program, &target).doing("copy", program)?;
            } else {
                mounts::bind_read_only(program, &target)?;
            }
        }
        let (own, garboard) = (process::own_binary(), self.at(paths::GARBOARD));
        // A binary that has been replaced since it started has no name left by which to mount it.
        if mounts::bind_read_only(&own, &garboard).is_err() {
            fs::copy(&own, &garboard).doing("copy", &own)?;
        }
        [
            (&folders.cni_plugins, paths::CNI_PLUGINS),
            (&folders.images, paths::IMAGES),
            (&folders.shared, paths::SHARED),
        ]
        .into_iter()
        .try_for_each(|(folder, path)| mounts::bind_read_only(folder, &self.at(path)))?;
        [
            (&folders.mailbox, paths::MAILBOX),
            (&folders.logs, paths::LOGS),
            (&folders.volumes, crate::volumes::NODE_PATH),
        ]
        .into_iter()
        .try_for_each(|(folder, path)| mounts::bind(folder, &self.at(path)))
    }
}

fn make_parent(path: &str) -> Result<(), FileError> {
    Path::new(path).parent().map_or(Ok(()), |folder| fs::create_dir_all(folder).doing("create", folder))
}

fn write(path: &str, content: &str, mode: u32) -> Result<(), FileError> {
    make_parent(path)?;
    let written = fs::write(path, content).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)));
    written.doing("write", Path::new(path))
}

fn examine_disk() -> Result<Disk, FileError> {
    let trial = Path::new("/var/lib/garboard/overlay-trial");
    let [lower, upper, work, merged] = ["lower", "upper", "work", "merged"].map(|name| trial.join(name));
    [&lower, &upper, &work].iter().try_for_each(|folder| files::create_folder(folder))?;
    let options = format!("lowerdir={},upperdir={},workdir={}", lower.display(), upper.display(), work.display());
    let takes_overlays = mounts::mount("overlay", &merged, MountFlags::empty(), &options).is_ok();
    if takes_overlays {
        mounts::unmount(&merged)?;
    }
    files::remove(trial)?;
    let kind = rustix::fs::statfs("/").doing("measure", Path::new("/"))?.f_type;
    Ok(Disk { takes_overlays, can_be_measured: ![BTRFS, ZFS].contains(&(kind as u64)) })
}
