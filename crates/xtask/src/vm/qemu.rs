//! The guest's process.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::{SCRIPTS, debian, image, jobs, programs};

pub const CONSOLE: &str = "console.log";

const PACKAGE: &str = "qemu-system-x86";
const KVM: &str = "-accel kvm -cpu host -smp 2";
/// A busy guest's clock counts instructions, one to the nanosecond, so no deadline depends on the emulator's speed.
/// This CPU has AES, and none of the wide vectors that are slow to emulate.
const EMULATION: &str = "-accel tcg -cpu Westmere -icount shift=0 -rtc clock=vm";
const KERNEL_ARGUMENTS: &str = "root=/dev/vda rw console=ttyS0 quiet mitigations=off net.ifnames=0";
/// As `guest/systemd.sh` knows it.
const API: &str = "10.0.2.100:6443";

/// It ends when it is dropped.
pub struct Guest(Child);

impl Guest {
    /// Its only network, if any, leads to `api_port` on the host's loopback.
    pub fn boot(folder: &Path, api_port: Option<u64>) -> Result<Self> {
        let mut command = unpacked_qemu(&folder.join("qemu"))?;
        let has_kvm = has_kvm()?;
        println!("Booting {}.", if has_kvm { "with KVM" } else { "without KVM, which is slow" });
        command.args(if has_kvm { KVM } else { EMULATION }.split(' '));
        command.args("-nodefaults -nic none -display none -m 4G -device virtio-rng-pci".split(' '));
        command.args(["-kernel", image::KERNEL, "-initrd", image::INITRD, "-append", KERNEL_ARGUMENTS]);
        command.args(["-serial", &format!("file:{CONSOLE}"), "-monitor", "unix:monitor.sock,server=on,wait=off"]);
        if let Some(port) = api_port {
            let network = format!("user,id=api,restrict=on,guestfwd=tcp:{API}-cmd:busybox nc 127.0.0.1 {port}");
            command.args(["-netdev", &network, "-device", "virtio-net-pci,netdev=api,romfile="]);
        }
        // What the guest writes outlasts its reboots, and goes with the process.
        for disk in [image::DISK, programs::DISK] {
            command.args(["-drive", &format!("file={disk},format=raw,if=virtio,snapshot=on")]);
        }
        let scripts = SCRIPTS.replace(',', ",,");
        for share in [format!("{scripts},mount_tag=scripts,readonly=on"), format!("{},mount_tag=jobs", jobs::FOLDER)] {
            command.args(["-virtfs", &format!("local,security_model=mapped-file,fmode=0644,dmode=0755,path={share}")]);
        }
        Ok(Self(command.current_dir(folder).stdin(Stdio::null()).spawn().context("cannot run QEMU")?))
    }

    pub fn is_running(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_none())
    }

    pub fn wait(&mut self) -> Result<()> {
        Ok(self.0.wait().map(drop)?)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

/// Some virtual machines have the device without the CPU's support, and Debian's kernel does not boot on that.
fn has_kvm() -> Result<bool> {
    let has_support =
        fs::read_to_string("/proc/cpuinfo")?.split_whitespace().any(|flag| ["vmx", "svm"].contains(&flag));
    Ok(has_support && File::options().read(true).write(true).open("/dev/kvm").is_ok())
}

/// It is not installed, since that would remove a `qemu-utils` of another version, such as that of the backports.
fn unpacked_qemu(folder: &Path) -> Result<Command> {
    let tree = folder.join("root");
    debian::cached(folder, PACKAGE, || debian::bootstrap(&tree, PACKAGE, &["--variant=extract"]))?;
    let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|path| tree.join(path));
    let loader = libraries.iter().map(|path| path.join("ld-linux-x86-64.so.2")).find(|path| path.exists());
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(loader.context("QEMU has come without a loader")?);
    command.arg("--library-path").arg(std::env::join_paths(&libraries)?).arg(tree.join("usr/bin/qemu-system-x86_64"));
    for firmware in ["usr/share/qemu", "usr/share/seabios"] {
        command.arg("-L").arg(tree.join(firmware));
    }
    command.env("QEMU_MODULE_DIR", libraries[0].join("qemu"));
    Ok(command)
}
