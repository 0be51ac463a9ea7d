//! A mirror of both sources on loopback. It speaks HTTP by hand so that it can speak it badly.

use std::collections::{BTreeMap, VecDeque};
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::machine::{Machine, script};
use crate::programs::settings::{Sources, Via};
use crate::programs::tool::Tool;

#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16),
    /// Sends half of the body and hangs up.
    Truncate,
    /// Sends half of the body and waits.
    Stall,
    /// Sends the body without announcing its length.
    NoLength,
    Corrupt,
}

#[derive(Default)]
struct State {
    files: BTreeMap<String, Vec<u8>>,
    /// For paths that contain the text, one fault per request until they run out.
    faults: Vec<(&'static str, VecDeque<Fault>)>,
    requests: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Mirror(Arc<Mutex<State>>);

impl Mirror {
    /// Serves fake packages for both sources, and points the machine's sources and pins at them.
    pub async fn serve(machine: &mut Machine) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = format!("http://me:secret@{}", listener.local_addr().unwrap());
        let via = |folder| Some(Via::Mirror(format!("{base}/{folder}")));
        machine.finder.settings.sources = Sources { conda_forge: via("conda"), makers: via("makers") };

        let mirror = Self::default();
        for pin in machine.finder.catalog.pins.clone() {
            let programs = every_tool().filter(|program| program.conda_package() == pin.package);
            let mut files = vec![("bin/unwanted".to_owned(), "#".repeat(4096))];
            files.extend(programs.map(|program| (format!("bin/{program}"), script(program, pin.version))));
            mirror.pin(machine, &pin.file, &tar(&files));
        }
        mirror.publish_makers();

        let server = mirror.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(server.clone().answer(stream));
            }
        });
        mirror
    }

    /// Packs `tar` as the conda package whose file name begins with `prefix`, and makes the machine trust it.
    pub fn pin(&self, machine: &mut Machine, prefix: &str, tar: &[u8]) {
        let pin = machine.finder.catalog.pins.iter_mut().find(|pin| pin.file.starts_with(prefix)).unwrap();
        let package = pin.file.strip_suffix(".conda").map_or_else(|| bzip2(tar), |stem| conda(stem, tar));
        pin.sha256 = sha256(&package);
        self.put(format!("/conda/linux-64/{}", pin.file), package);
    }

    pub fn fail(&self, path_part: &'static str, faults: &[Fault]) {
        self.0.lock().unwrap().faults.push((path_part, faults.iter().copied().collect()));
    }

    pub fn requests(&self, path_part: &str) -> usize {
        self.0.lock().unwrap().requests.iter().filter(|path| path.contains(path_part)).count()
    }

    fn put(&self, path: String, body: impl Into<Vec<u8>>) {
        self.0.lock().unwrap().files.insert(path, body.into());
    }

    /// The layout that docs/programs.md promises.
    fn publish_makers(&self) {
        for program in every_tool().filter(|program| program.family().is_kubernetes()) {
            for version in ["1.34.1", "1.34.3"] {
                let path = format!("/makers/dl.k8s.io/release/v{version}/bin/linux/amd64/{program}");
                self.put(format!("{path}.sha256"), sha256(script(program, version).as_bytes()));
                self.put(path, script(program, version));
            }
        }
        let publish = |folder: &str, list: &str, file: &str, member: &str, text: String| {
            let archive = gzip(&tar(&[(member.to_owned(), text)]));
            let sums = format!("{}  other.zip\n{}  {file}\n", sha256(b""), sha256(&archive));
            self.put(format!("/makers/{folder}/{list}"), sums);
            self.put(format!("/makers/{folder}/{file}"), archive);
        };
        let (folder, file) = ("github.com/etcd-io/etcd/releases/download/v3.6.5", "etcd-v3.6.5-linux-amd64.tar.gz");
        publish(folder, "SHA256SUMS", file, "etcd-v3.6.5-linux-amd64/etcd", script(Tool::Etcd, "3.6.5"));
        let folder = "mirror.openshift.com/pub/openshift-v4/clients/ocp/4.20.10";
        publish(folder, "sha256sum.txt", "openshift-client-linux-4.20.10.tar.gz", "oc", script(Tool::Oc, "4.20.10"));
        let (folder, file) = ("github.com/coredns/coredns/releases/download/v1.12.1", "coredns_1.12.1_linux_amd64.tgz");
        publish(folder, &format!("{file}.sha256"), file, "coredns", script(Tool::Coredns, "1.12.1"));
        let file = "helm-v3.19.0-linux-amd64.tar.gz";
        publish("get.helm.sh", &format!("{file}.sha256sum"), file, "linux-amd64/helm", script(Tool::Helm, "3.19.0"));
    }

    async fn answer(self, stream: TcpStream) -> std::io::Result<()> {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        let (mut body, fault) = self.look_up(head.split(' ').nth(1).unwrap_or_default());

        let (mut status, mut length) = (200, format!("Content-Length: {}\r\n", body.len()));
        match fault {
            Some(Fault::Status(code)) => status = code,
            Some(Fault::Truncate | Fault::Stall) => body.truncate(body.len() / 2),
            Some(Fault::NoLength) => length.clear(),
            Some(Fault::Corrupt) => body.reverse(),
            None => {}
        }
        stream.write_all(format!("HTTP/1.1 {status} \r\nConnection: close\r\n{length}\r\n").as_bytes()).await?;
        stream.write_all(&body).await?;
        if matches!(fault, Some(Fault::Stall)) {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    fn look_up(&self, path: &str) -> (Vec<u8>, Option<Fault>) {
        let mut state = self.0.lock().unwrap();
        state.requests.push(path.to_owned());
        let Some(body) = state.files.get(path).cloned() else { return (Vec::new(), Some(Fault::Status(404))) };
        let mut faults = state.faults.iter_mut().filter(|(part, _)| path.contains(part));
        (body, faults.find_map(|(_, queue)| queue.pop_front()))
    }
}

fn every_tool() -> impl Iterator<Item = Tool> {
    Tool::FOR_CLUSTERS.into_iter().chain(Tool::FOR_NODES).chain([Tool::Helm])
}

/// Names go in unchecked, as a careless packer would write them.
pub fn tar(files: &[(String, String)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(text.len() as u64);
        header.set_cksum();
        builder.append(&header, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn conda(stem: &str, tar: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (part, contents) in [("info", &[][..]), ("pkg", tar)] {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(format!("{part}-{stem}.tar.zst"), stored).unwrap();
        zip.write_all(&zstd::encode_all(contents, 1).unwrap()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
