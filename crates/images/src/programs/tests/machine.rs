//! A temporary folder that stands for a machine, and fake programs to put on it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::Notify;

use crate::programs::tool::Tool;
use crate::programs::{Error, Finder, Program, Programs, Progress};

/// Answers only the real program's version command.
pub fn script(program: impl Into<Tool>, version: &str) -> String {
    let (arguments, label) = match program.into() {
        Tool::Etcd => ("--version", "etcd Version: "),
        Tool::Kubectl | Tool::Oc => ("version --client", "Client Version: v"),
        Tool::Coredns => ("-version", "CoreDNS-"),
        Tool::Helm => ("version --short", "v"),
        _ => ("--version", "Kubernetes v"),
    };
    format!("#!/bin/sh\n[ \"$*\" = '{arguments}' ] || exit 9\necho '{label}{version}'\n")
}

pub fn write_executable(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

pub struct Machine {
    root: TempDir,
    pub finder: Finder,
    pub progress: Recorder,
}

impl Machine {
    /// `GARBOARD_PROGRAMS` is its folder `named`, `PATH` is its folder `path`, and downloads are off.
    pub fn new() -> Self {
        #[allow(deprecated, reason = "the binary uses ring, which needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let root = TempDir::new().unwrap();
        fs::create_dir(root.path().join("named")).unwrap();
        let mut finder = Finder::new(root.path().join("cache"), vec![root.path().join("named")]).unwrap();
        finder.settings.path = vec![root.path().join("path")];
        finder.catalog.architecture = Some("amd64");
        finder.limits.retry_pause = Duration::ZERO;
        Self { root, finder, progress: Recorder::default() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Adds a program that counts its runs.
    pub fn put(&self, folder: &str, program: Program, version: &str) {
        let text = format!("{}echo >> '{}'\n", script(program, version), self.path("runs").display());
        write_executable(&self.path(folder).join(program.name()), &text);
    }

    pub fn put_all(&self, folder: &str, kubernetes: &str) {
        for program in Program::ALL {
            let version = match program {
                Program::Etcd => "3.5.21",
                Program::Oc => "4.19.0",
                _ => kubernetes,
            };
            self.put(folder, program, version);
        }
    }

    pub fn runs(&self) -> usize {
        fs::read(self.path("runs")).unwrap_or_default().len()
    }

    /// The folders in the cache, whole or partial.
    pub fn cached(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("cache/programs")).into_iter().flatten().map(Result::unwrap);
        let folders = entries.filter(|entry| entry.path().is_dir());
        let mut names: Vec<_> = folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub async fn ensure(&self, kubernetes: Option<&str>) -> Result<Programs, Error> {
        self.finder.ensure(kubernetes.map(|text| text.parse().unwrap()), &self.progress).await
    }

    pub async fn failure(&self) -> String {
        self.ensure(None).await.unwrap_err().to_string()
    }
}

#[derive(Clone, Debug)]
pub struct Bar {
    pub name: String,
    pub total: Option<u64>,
    pub received: u64,
    pub finished: bool,
}

#[derive(Default)]
pub struct Recorder {
    bars: Mutex<Vec<Bar>>,
    notes: Mutex<Vec<String>>,
    pub noted: Notify,
    pub advanced: Notify,
}

impl Recorder {
    pub fn bars(&self) -> Vec<Bar> {
        self.bars.lock().unwrap().clone()
    }

    pub fn notes(&self) -> String {
        self.notes.lock().unwrap().join("\n")
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut Bar)) {
        change(self.bars.lock().unwrap().iter_mut().find(|bar| bar.name == name && !bar.finished).unwrap());
    }
}

impl Progress for Recorder {
    fn start(&self, name: &str, total: Option<u64>) {
        self.bars.lock().unwrap().push(Bar { name: name.to_owned(), total, received: 0, finished: false });
    }

    fn advance(&self, name: &str, bytes: u64) {
        self.update(name, |bar| bar.received += bytes);
        self.advanced.notify_one();
    }

    fn finish(&self, name: &str) {
        self.update(name, |bar| bar.finished = true);
    }

    fn note(&self, message: &str) {
        self.notes.lock().unwrap().push(message.to_owned());
        self.noted.notify_one();
    }
}
