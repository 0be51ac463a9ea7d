//! The content of a node's configuration files.

use garboard_machines::addressing::Addressing;
use garboard_machines::tunnel::POD_MTU;
use serde_json::{Value, json};

use super::paths::{self, BASE_SPEC, CNI_PLUGINS, CONTAINERD_SOCKET, GARBOARD, MAILBOX, PROGRAMS, RUNTIME, SHARED};
use super::{API_HOST, Description, Guesthood, MIRROR_PORT, Machine};

/// CRI-O's defaults. containerd's also have AUDIT_WRITE, MKNOD, NET_RAW, SETFCAP and SYS_CHROOT.
const CAPABILITIES: [&str; 9] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"];

/// What the file system under the node's root can do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Disk {
    /// It cannot if it is an overlay itself, as in a container.
    pub takes_overlays: bool,
    /// The kubelet cannot measure ZFS or Btrfs without the host's devices, and would not start.
    pub can_be_measured: bool,
}

impl Disk {
    pub fn snapshotter(self) -> &'static str {
        if self.takes_overlays { "overlayfs" } else { "native" }
    }
}

/// Files that are written once, and are then the node's own.
pub(super) fn first_files(machine_id: &str) -> [(&'static str, String); 4] {
    [
        ("/etc/machine-id", format!("{machine_id}\n")),
        ("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n".into()),
        ("/etc/group", "root:x:0:\ncore:x:1000:\n".into()),
        ("/etc/shadow", "root:*:::::::\ncore:*:::::::\n".into()),
    ]
}

/// Files that are written at every boot. `hosts` is the host's `/etc/hosts`, which may name a registry.
pub(super) fn files(
    description @ Description { machine, .. }: &Description,
    disk: Disk,
    hosts: &str,
) -> [(&'static str, String); 9] {
    let Machine { name, slot, addressing, .. } = machine;
    let mode = if machine.cgroup.is_some() { "" } else { super::runtime::WITHOUT_CGROUPS };
    [
        ("/etc/hostname", format!("{name}\n")),
        (
            "/etc/hosts",
            format!("127.0.0.1 localhost\n{} {name}\n{} {API_HOST}\n{hosts}", addressing.node(*slot), addressing.hub()),
        ),
        ("/etc/resolv.conf", format!("nameserver {}\n", addressing.hub())),
        ("/etc/cni/net.d/10-pods.conflist", format!("{:#}\n", pod_network(machine))),
        // The kubelet complains of a missing folder, and passes over hidden files.
        ("/etc/kubernetes/manifests/.keep", String::new()),
        (paths::CONTAINERD_CONFIG, containerd(description, disk)),
        (BASE_SPEC, format!("{:#}\n", base_spec())),
        (paths::KUBELET_CONFIG, format!("{:#}\n", kubelet(machine, disk))),
        (RUNTIME, format!("#!/bin/sh\nexec {GARBOARD} run runtime -- {PROGRAMS}/runc {mode} \"$@\"\n")),
    ]
}

/// Routed, not bridged, so that Services work without the host's `br_netfilter`.
fn pod_network(Machine { slot, addressing, .. }: &Machine) -> Value {
    let addresses = json!({
        "type": "host-local", "dataDir": "/run/cni/addresses",
        "ranges": [[{ "subnet": addressing.pods_of(*slot) }]], "routes": [{ "dst": "0.0.0.0/0" }],
    });
    let host_ports = json!({ "type": "portmap", "capabilities": { "portMappings": true } });
    let link = json!({ "type": "ptp", "mtu": POD_MTU, "ipam": addresses });
    json!({ "cniVersion": "0.4.0", "name": "pods", "plugins": [link, host_ports] })
}

/// In version 2 of the format, which containerd 1.6 and 2 both read.
fn containerd(Description { machine, sandbox_image, .. }: &Description, disk: Disk) -> String {
    let (without_cgroups, snapshotter, unpacking) = (machine.cgroup.is_none(), disk.snapshotter(), unpacking(disk));
    format!(
        r#"version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox_image}"
disable_apparmor = true
disable_cgroup = {without_cgroups}
restrict_oom_score_adj = true
# As under CRI-O: ping needs no capability, a port below 1024 does, and an image's VOLUME is a plain folder.
enable_unprivileged_icmp = true
enable_unprivileged_ports = false
ignore_image_defined_volumes = true
cni.bin_dir = "{CNI_PLUGINS}"
registry.config_path = "{SHARED}/certs.d"
containerd.snapshotter = "{snapshotter}"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{BASE_SPEC}"
options.BinaryName = "{RUNTIME}"
{unpacking}"#
    )
}

/// containerd 2 imports and pulls through its transfer service, which unpacks only into overlays unless it is told.
fn unpacking(disk: Disk) -> String {
    if disk.takes_overlays {
        return String::new();
    }
    format!(
        r#"
[[plugins."io.containerd.transfer.v1.local".unpack_config]]
platform = "linux"
snapshotter = "{}"
differ = "walking"
"#,
        disk.snapshotter()
    )
}

/// What every container starts from. It takes the place of containerd's own, so it has to be whole.
fn base_spec() -> Value {
    let capabilities = CAPABILITIES.map(|name| format!("CAP_{name}"));
    let mounts = [
        ("/proc", "proc", "nosuid noexec nodev"),
        ("/dev", "tmpfs", "nosuid strictatime mode=755 size=65536k"),
        ("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
        ("/dev/mqueue", "mqueue", "nosuid noexec nodev"),
        ("/sys", "sysfs", "nosuid noexec nodev ro"),
    ]
    .map(|(path, kind, options)| {
        json!({ "destination": path, "type": kind, "source": kind, "options": Vec::from_iter(options.split(' ')) })
    });
    let namespaces = ["ipc", "mount", "network", "pid", "uts"].map(|kind| json!({ "type": kind }));
    json!({
        "ociVersion": "1.0.2",
        "root": { "path": "rootfs" },
        "process": {
            "cwd": "/",
            "user": { "uid": 0, "gid": 0 },
            "capabilities": { "bounding": capabilities, "effective": capabilities, "permitted": capabilities },
        },
        "mounts": mounts,
        "linux": { "namespaces": namespaces, "resources": { "devices": [{ "allow": false, "access": "rwm" }] } },
    })
}

fn kubelet(Machine { addressing, cgroup, .. }: &Machine, disk: Disk) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": { "x509": { "clientCAFile": format!("{MAILBOX}/{}", paths::AUTHORITY) } },
        "staticPodPath": "/etc/kubernetes/manifests",
        "rotateCertificates": true,
        "serverTLSBootstrap": true,
        "containerRuntimeEndpoint": format!("unix://{CONTAINERD_SOCKET}"),
        "clusterDNS": [addressing.dns()],
        "clusterDomain": "cluster.local",
        "maxPods": addressing.pods_per_node(),
        "podPidsLimit": 4096,
        "serializeImagePulls": false,
        "cgroupsPerQOS": cgroup.is_some(),
        "enforceNodeAllocatable": Vec::from_iter(cgroup.as_ref().map(|_| "pods")),
        "localStorageCapacityIsolation": disk.can_be_measured,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "makeIPTablesUtilChains": false,
        // The kernel, the memory and the disk are the host's, and not this node's to manage.
        "protectKernelDefaults": true,
        "oomScoreAdj": 0,
        "failSwapOn": false,
        "evictionHard": { "memory.available": "0%" },
        "imageGCHighThresholdPercent": 100,
    })
}

/// Pods leave under the node's address. They reach neither the mirrors, which hold the cluster's pull secret, nor the
/// host's cloud metadata. What is for a Service that kube-proxy does not know must not leave through the host.
pub(super) fn firewall(addressing: &Addressing) -> String {
    let (pods, services, hub) = (addressing.pods, addressing.services, addressing.hub());
    format!(
        "table ip garboard {{
            chain postrouting {{
                type nat hook postrouting priority srcnat + 10
                ip saddr {pods} ip daddr != {pods} masquerade
            }}
            chain forward {{
                type filter hook forward priority filter
                ip daddr {hub} tcp dport {MIRROR_PORT} reject
                ip daddr {{ 169.254.169.254, {services} }} reject
            }}
            chain output {{
                type filter hook output priority filter
                ip daddr {services} reject
            }}
        }}\n"
    )
}

/// Hosted clusters share the nodes' network, and perhaps their pod networks. One cluster reaches another's pods only
/// through Services and host ports, and a guest does not reach the mirrors.
pub(super) fn neighbour_firewall(addressing: &Addressing, guest: Option<&Guesthood>, link: &str) -> String {
    let (pods, hub) = (addressing.pods, addressing.hub());
    let is_stranger = match guest {
        Some(guest) => {
            format!("ff:ff:ff:ff:ff:00 != {}", guest.hardware_address(0).map(|byte| format!("{byte:02x}")).join(":"))
        }
        None => format!("ff:00:00:00:00:00 == {:02x}:00:00:00:00:00", Guesthood::FIRST_BYTE),
    };
    let no_mirrors =
        guest.map(|_| format!("add rule ip garboard output ip daddr {hub} tcp dport {MIRROR_PORT} reject\n"));
    format!(
        "add rule ip garboard forward iifname {link} ip daddr {pods} ct state != {{ established, related }} ct status & dnat == 0 ether saddr & {is_stranger} drop\n{}",
        no_mirrors.unwrap_or_default()
    )
}

/// What is for a load balancer and has not been taken by kube-proxy is refused before it is routed. The node would
/// otherwise tell the host to look for that address elsewhere, and the host would remember.
pub(super) fn balancer_firewall(addressing: &Addressing, spared: Option<std::net::Ipv4Addr>) -> String {
    let (balancers, spared) =
        (addressing.balancers(), spared.map(|it| format!("ip daddr != {it}")).unwrap_or_default());
    format!(
        "table ip garboard {{
            chain prerouting {{
                type filter hook prerouting priority dstnat + 10
                ip daddr {balancers} {spared} reject
            }}
        }}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_overlays_images_are_unpacked_by_copying() {
        let section = |takes_overlays| unpacking(Disk { takes_overlays, can_be_measured: true });
        assert_eq!(section(true), "");
        assert!(section(false).contains("unpack_config]]\nplatform = \"linux\"\nsnapshotter = \"native\"\n"));
    }
}
