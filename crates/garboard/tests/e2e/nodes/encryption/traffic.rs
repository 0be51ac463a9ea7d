//! Traffic that notices a single lost packet, and a look at the wire.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use garboard_machines::tunnel::PORT;
use sha2::{Digest, Sha256};

use super::super::program;
use crate::harness::{Background, Cluster, eventually, until};

/// Fills every ping.
const MARKER: &[u8; 16] = b"not-for-the-wire";

fn read(cluster: &Cluster, file: &str) -> Vec<u8> {
    std::fs::read(cluster.scratch.join(file)).unwrap_or_default()
}

/// One every 10 ms.
pub struct Pings<'a> {
    cluster: &'a Cluster,
    file: String,
    _ping: Background,
}

impl<'a> Pings<'a> {
    /// From the network namespace of the process `from`, in packets of `size` bytes.
    pub fn start(cluster: &'a Cluster, from: u32, to: &str, size: u32) -> Self {
        let (file, payload) = (format!("ping-{from}-{to}"), size - 28);
        let pattern: String = MARKER.iter().map(|byte| format!("{byte:02x}")).collect();
        let ping = format!("nsenter --net --target {from} ping -n -i 0.01 -s {payload} -p {pattern} {to} >{file}");
        Self { cluster, file, _ping: cluster.background(&ping) }
    }

    fn answered(&self) -> BTreeSet<u32> {
        let text = String::from_utf8(read(self.cluster, &self.file)).unwrap();
        let replies = text.lines().filter(|line| line.contains(" bytes from ") && line.ends_with(" ms"));
        replies
            .map(|line| line.split_once("icmp_seq=").unwrap().1.split(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    /// Waits until one that has yet to be sent is answered, and gives the number of the last before that.
    pub fn await_answers(&self) -> u32 {
        let last = || self.answered().last().copied().unwrap_or_default();
        let before = last();
        eventually(|| (&self.file, last()), |(_, last)| *last > before + 10).1
    }

    /// Gives the number sent so far. A late answer is not a lost one.
    pub fn assert_none_lost(&self) -> u32 {
        let sent = self.await_answers();
        let lost = || Vec::from_iter(BTreeSet::from_iter(1..=sent).difference(&self.answered()).copied());
        eventually(|| (&self.file, lost()), |(_, lost)| lost.is_empty());
        sent
    }
}

/// One TCP connection that carries about 200 kB a second.
pub struct Transfer<'a> {
    cluster: &'a Cluster,
    file: String,
    stop: Sender<()>,
    sender: JoinHandle<(usize, Vec<u8>)>,
    /// They end with their input.
    ends: [Child; 2],
}

impl<'a> Transfer<'a> {
    pub const PORT: u16 = 9000;

    /// Between the network namespaces of two processes. `target` is an address and a port that lead to [`Self::PORT`].
    pub fn start(cluster: &'a Cluster, from: u32, to: u32, target: (&str, &str)) -> Self {
        let file = format!("received-{to}");
        let netcat = |process: u32, arguments: &[&str], output: Stdio| {
            let mut command = cluster.client("nsenter");
            command.args(["--net", "--target", &process.to_string()]).arg(program("busybox")).arg("nc").args(arguments);
            command.stdin(Stdio::piped()).stdout(output).spawn().unwrap()
        };
        let output = std::fs::File::create(cluster.scratch.join(&file)).unwrap();
        let listener = netcat(to, &["-l", "-p", &Self::PORT.to_string()], output.into());
        let sockets = |kind| std::fs::read_to_string(format!("/proc/{to}/net/{kind}")).unwrap_or_default();
        until(|| ["tcp", "tcp6"].map(sockets).concat().contains(&format!(":{:04X} ", Self::PORT)));
        let mut caller = netcat(from, &[target.0, target.1], Stdio::null());
        let (mut input, (stop, stopped)) = (caller.stdin.take().unwrap(), mpsc::channel());
        let sender = std::thread::spawn(move || {
            let (mut length, mut digest) = (0, Sha256::new());
            while stopped.recv_timeout(Duration::from_millis(40)) == Err(RecvTimeoutError::Timeout) {
                let piece = length.to_string().repeat(8192)[..8192].to_owned();
                input.write_all(piece.as_bytes()).expect("the connection has broken");
                digest.update(&piece);
                length += piece.len();
            }
            (length, digest.finalize().to_vec())
        });
        until(|| !read(cluster, &file).is_empty());
        Self { cluster, file, stop, sender, ends: [caller, listener] }
    }

    /// Gives the number of bytes.
    pub fn assert_whole(self) -> usize {
        drop(self.stop);
        let (length, digest) = self.sender.join().unwrap();
        eventually(|| read(self.cluster, &self.file).len(), |received| *received >= length);
        assert_eq!(Sha256::digest(read(self.cluster, &self.file)).to_vec(), digest);
        for mut end in self.ends {
            drop((end.kill(), end.wait()));
        }
        length
    }
}

/// What crosses the hub's bridge between nodes.
pub struct Capture<'a> {
    cluster: &'a Cluster,
    file: &'a str,
    _tcpdump: Background,
}

impl<'a> Capture<'a> {
    pub fn start(cluster: &'a Cluster, file: &'a str) -> Self {
        // The hub has no name and no process. The supervisor holds it open.
        let supervisor = cluster.pids()["supervisor"];
        let find = format!(
            "for hub in $(find /proc/{supervisor}/fd -lname 'net:*'); do
                 if nsenter --net=$hub ip link show nodes >&2; then echo $hub; break; fi
             done"
        );
        let (hub, node) = (cluster.sh(&find).ok(), cluster.node_address(0));
        let (hub, network) = (hub.trim(), node.rsplit_once('.').unwrap().0);
        let between_nodes = format!("ip and not host {network}.1 and not host {network}.2");
        let tcpdump = format!("nsenter --net={hub} tcpdump -Z root -i nodes -s 160 -U -w - {between_nodes} >{file}");
        let capture = Self { cluster, file, _tcpdump: cluster.background(&tcpdump) };
        capture.await_packets();
        capture
    }

    fn await_packets(&self) {
        let length = || std::fs::metadata(self.cluster.scratch.join(self.file)).map_or(0, |about| about.len());
        let before = length();
        until(|| length() > before + 10_000);
    }

    pub fn shows_payload(&self) -> bool {
        read(self.cluster, self.file).windows(MARKER.len()).any(|window| window == MARKER)
    }

    /// A node that is booting may say that a tunnel's port is unreachable, which quotes only what was encrypted.
    pub fn assert_all_encrypted(self) {
        self.await_packets();
        assert!(!self.shows_payload());
        let list =
            |filter: &str| self.cluster.sh(&format!("tcpdump -Z root -c 20 -nr - '{filter}' <{}", self.file)).out;
        let tunnels = format!("(esp or udp port {PORT})");
        assert_ne!(list(&tunnels), "");
        assert_eq!(list(&format!("not {tunnels} and not (icmp and icmp[icmptype] == icmp-unreach)")), "");
    }
}
