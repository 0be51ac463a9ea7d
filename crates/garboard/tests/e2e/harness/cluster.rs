//! A cluster in a scratch folder, removed even if the test process is killed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{BINARY, Ran, Run, eventually, garboard};

pub struct Cluster {
    /// For the test's own files.
    pub scratch: PathBuf,
    /// The cluster's folder. Its name would break a careless shell command or flag.
    pub dir: PathBuf,
    janitor: Child,
}

impl Cluster {
    /// A place for a cluster. Nothing is started.
    pub fn place() -> Self {
        let scratch = tempfile::Builder::new().prefix("garboard-test-").tempdir().unwrap().keep();
        let dir = scratch.join("it's a $cluster, too");
        // It waits for its input to end, which the end of this process also brings about.
        let script = r#"read -r _; "$0" down --delete --dir "$1"; rm -rf "$2""#;
        let mut janitor = Command::new("sh");
        janitor.args(["-c", script, BINARY]).args([&dir, &scratch]);
        std::os::unix::process::CommandExt::process_group(&mut janitor, 0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { scratch, dir, janitor }
    }

    /// A running cluster.
    pub fn up(flags: &[&str]) -> Self {
        let cluster = Self::place();
        cluster.garboard(&[&["up", "--nodes", "0"], flags].concat()).run().ok();
        cluster
    }

    /// A command about this cluster. It runs in the scratch folder.
    pub fn garboard(&self, arguments: &[&str]) -> Command {
        let mut command = garboard(arguments);
        command.arg("--dir").arg(&self.dir).current_dir(&self.scratch);
        command
    }

    /// Writes a file into the scratch folder.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.scratch.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// What `status` says, or null if there is no cluster yet.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.garboard(&["status", "-o", "json"]).run().out).unwrap_or_default()
    }

    pub fn pids(&self) -> BTreeMap<String, u32> {
        let processes = self.status()["processes"].as_array().cloned().unwrap_or_default();
        processes.iter().map(|p| (p["name"].as_str().unwrap().into(), p["pid"].as_u64().unwrap() as u32)).collect()
    }

    /// Kills one process, and waits until its successor is ready.
    pub fn restart(&self, name: &str) {
        let old = self.pids()[name];
        super::kill(old);
        let is_back = |p: &Value| p["name"] == name && p["pid"] != old && p["ready"] == true;
        eventually(|| self.status(), |status| status["processes"].as_array().unwrap().iter().any(is_back));
    }

    pub fn log(&self, name: &str) -> String {
        self.garboard(&["logs", name]).run().out
    }

    /// The audit log's events.
    pub fn audit(&self) -> Vec<Value> {
        self.log("audit").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The audited writes by Garboard, other than to leases.
    pub fn writes(&self) -> Vec<Value> {
        let is_write = |event: &Value| {
            event["userAgent"].as_str().is_some_and(|agent| agent.starts_with("garboard/"))
                && !matches!(event["verb"].as_str(), Some("get" | "list" | "watch"))
                && event["objectRef"]["resource"] != "leases"
        };
        self.audit().into_iter().filter(is_write).collect()
    }

    /// `program`, with this cluster's `oc` and `kubectl` on its path and the administrator's kubeconfig.
    pub fn client(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let path = format!("{}:{}", self.dir.join("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("KUBECONFIG", self.dir.join("auth/kubeconfig"));
        command.env("KUBECACHEDIR", self.scratch.join("cache")).current_dir(&self.scratch);
        command
    }

    /// A client that trusts `authority`, and shows the certificate of that name from the cluster's folder.
    pub fn https_client(&self, authority: &[u8], certificate: Option<&str>) -> reqwest::Client {
        #[expect(deprecated, reason = "the same provider as the binary's")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([reqwest::Certificate::from_pem(authority).unwrap()]);
        let Some(name) = certificate else { return client.build().unwrap() };
        let pair = ["crt", "key"].map(|ending| std::fs::read(self.dir.join(format!("pki/{name}.{ending}"))).unwrap());
        client.identity(reqwest::Identity::from_pem(&pair.concat()).unwrap()).build().unwrap()
    }

    /// Runs `oc` as the administrator. The arguments are split at spaces.
    pub fn oc(&self, arguments: &str) -> Ran {
        self.client("oc").args(arguments.split(' ')).run()
    }

    pub fn oc_as_developer(&self, arguments: &str) -> Ran {
        let kubeconfig = self.dir.join("auth/kubeconfig-developer");
        self.client("oc").env("KUBECONFIG", kubeconfig).args(arguments.split(' ')).run()
    }

    /// An object, or null if it or its kind does not exist.
    pub fn get(&self, what: &str) -> Value {
        let ran = self.oc(&format!("get {what} -o json"));
        let is_absent = ran.err.contains("NotFound") || ran.err.contains("doesn't have a resource type");
        if is_absent { Value::Null } else { ran.json() }
    }

    #[track_caller]
    pub fn await_object(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| self.get(what), is_wanted)
    }

    #[track_caller]
    pub fn patch(&self, what: &str, patch: Value) -> Value {
        self.client("oc")
            .arg("patch")
            .args(what.split(' '))
            .args(["--type=merge", "-ojson", "-p", &patch.to_string()])
            .run()
            .json()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) {
        self.client("oc").args(["create", "-f", "-"]).run_with(&object.to_string()).ok();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for name in ["supervisor", "base", "platform"] {
                eprintln!("--- {name}\n{}", self.garboard(&["logs", name, "--tail", "25"]).run().out);
            }
        }
        // Waiting closes its input.
        drop(self.janitor.wait());
    }
}
