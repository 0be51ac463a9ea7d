//! A cluster in a scratch folder, removed even if the test process is killed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;

use super::{BINARY, Ran, Run, eventually, garboard, poll};

pub struct Cluster {
    /// For the test's own files.
    pub scratch: PathBuf,
    /// The cluster's folder. Its name would break a careless shell command or flag.
    pub dir: PathBuf,
    janitor: Child,
    has_own_host: bool,
    /// Of the objects that have been asked for.
    urls: Mutex<BTreeMap<String, String>>,
}

pub struct Background {
    pub pid: u32,
    shell: Child,
}

impl Drop for Background {
    fn drop(&mut self) {
        drop(self.shell.wait());
    }
}

impl Cluster {
    /// A place for a cluster. Nothing is started.
    pub fn place() -> Self {
        Self::kept_by(Command::new("sh"), false)
    }

    /// A place whose commands run in network and mount namespaces of their own, so that it can have real nodes.
    pub fn place_on_own_host() -> Self {
        let cluster = Self::kept_apart(&["--net", "--mount"]);
        cluster.sh("ip link set lo up").ok();
        cluster
    }

    /// A place whose folder is a file system of its own, of so many MiB, which only its commands see.
    pub fn place_on_own_disk(mebibytes: u32) -> Self {
        let cluster = Self::kept_apart(&["--mount"]);
        std::fs::create_dir(&cluster.dir).unwrap();
        let size = format!("size={mebibytes}m,mode=700");
        cluster.on_host("mount").args(["-t", "tmpfs", "-o", &size, "disk"]).arg(&cluster.dir).run().ok();
        cluster
    }

    /// A file of the cluster's folder, as this process can reach it.
    pub fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.janitor.id(), self.dir.display()).into()
    }

    fn kept_apart(namespaces: &[&str]) -> Self {
        let mut janitor = Command::new("unshare");
        janitor.args(namespaces).arg("sh");
        let cluster = Self::kept_by(janitor, true);
        let program = || std::fs::read_to_string(format!("/proc/{}/comm", cluster.janitor.id())).unwrap();
        eventually(program, |program| program == "sh\n");
        cluster
    }

    fn kept_by(mut janitor: Command, has_own_host: bool) -> Self {
        let scratch = tempfile::Builder::new().prefix("garboard-test-").tempdir().unwrap().keep();
        let dir = scratch.join("it's a $cluster, too");
        // It waits for its input to end, which the end of this process also brings about.
        let script = r#"read -r _; "$0" down --delete --dir "$1"; umount -l "$1"; rm -rf "$2""#;
        janitor.args(["-c", script, BINARY]).args([&dir, &scratch]);
        std::os::unix::process::CommandExt::process_group(&mut janitor, 0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { scratch, dir, janitor, has_own_host, urls: Mutex::default() }
    }

    /// A running cluster.
    pub fn up(flags: &[&str]) -> Self {
        let cluster = Self::place();
        cluster.garboard(&[&["up", "--nodes", "0"], flags].concat()).run().ok();
        cluster
    }

    /// A command about this cluster. It runs in the scratch folder.
    pub fn garboard(&self, arguments: &[&str]) -> Command {
        let mut command = if self.has_own_host { self.on_host(BINARY) } else { garboard(arguments) };
        if self.has_own_host {
            command.args(arguments).env("GARBOARD_PROGRAMS_FROM", "none");
        }
        command.arg("--dir").arg(&self.dir).current_dir(&self.scratch);
        command
    }

    fn on_host(&self, program: impl AsRef<Path>) -> Command {
        if !self.has_own_host {
            return Command::new(program.as_ref());
        }
        let mut command = Command::new("nsenter");
        command.args(["--net", "--mount", "--target", &self.janitor.id().to_string(), "env", "--chdir"]);
        command.arg(&self.scratch).arg(program.as_ref());
        command
    }

    /// The findings of `check --live`, each as its rule and its object's name.
    pub fn findings(&self, more: &[&str]) -> Vec<String> {
        let ran = self.garboard(&["check", "--live", "-ojson"]).args(more).run();
        let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
        let named = |finding: &Value| format!("{} {}", finding["rule"], finding["object"]["name"]).replace('"', "");
        report["findings"].as_array().unwrap().iter().map(named).collect()
    }

    /// Runs a shell script as a [client](Self::client).
    pub fn sh(&self, script: &str) -> Ran {
        self.client("sh").args(["-ec", script]).run()
    }

    /// Starts a [client](Self::client) that ends when the result is dropped, or this process ends.
    pub fn background(&self, script: &str) -> Background {
        let mut command = self.client("sh");
        command.args(["-c", &format!("{script} & echo $!; read -r _; kill $!")]);
        let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(shell.stdout.take().unwrap());
        let pid = (&mut output).lines().find_map(|line| line.unwrap().parse().ok()).unwrap();
        std::thread::spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
        Background { pid, shell }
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
        self.replace(name, self.pids()[name]);
    }

    /// The same, for one whose id is known.
    pub fn replace(&self, name: &str, old: u32) {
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
        let mut command = self.on_host(program);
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
        if let Some(object) = self.get_again(what) {
            return object;
        }
        let ran = self.oc(&format!("get {what} -o json -v=6"));
        let ending = what.split(' ').nth(1).map(|name| format!("/{name}"));
        let mut urls = ran.err.split([' ', '"']).filter(|word| word.starts_with("https://") && !word.contains('?'));
        if let Some(url) =
            ending.and_then(|ending| urls.find(|url| url.ends_with(&ending))).filter(|_| !what.contains(','))
        {
            self.urls.lock().unwrap().insert(what.into(), url.into());
        }
        let is_absent = ran.err.contains("(NotFound)") || ran.err.contains("doesn't have a resource type");
        if is_absent { Value::Null } else { ran.json() }
    }

    /// One object that `oc` has found the way to before. curl takes a tenth of the time.
    fn get_again(&self, what: &str) -> Option<Value> {
        let url = self.urls.lock().unwrap().get(what)?.clone();
        let mut curl = self.on_host("env");
        curl.arg("--chdir").arg(self.dir.join("pki"));
        curl.args("curl -qs --max-time 10 --noproxy * --cacert ca.crt --cert admin.crt --key admin.key".split(' '));
        let mut object: Value = serde_json::from_str(&curl.arg(url).run().out).ok()?;
        if object["kind"] == "Status" {
            return (object["reason"] == "NotFound").then_some(Value::Null);
        }
        object["metadata"].as_object_mut()?.remove("managedFields");
        Some(object)
    }

    #[track_caller]
    pub fn await_object(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        poll(Duration::from_millis(80), || self.get(what), is_wanted)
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
