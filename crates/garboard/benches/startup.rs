//! How long `garboard up --nodes 0` takes, beside bare etcd and kube-apiserver in the same run.

mod common;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use garboard_host::pki::{Store, Subject};
use garboard_host::ports;
use serde_json::Value;

use crate::common::{garboard, install_tls, median};

const ROUNDS: usize = 7;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    install_tls();
    let programs: Value = serde_json::from_slice(&garboard(&["programs", "-o", "json"])?)?;
    let mut times = [const { Vec::new() }; 3];
    // In turn, so that whatever else the machine does falls on all alike. The first round only warms the page cache.
    for round in 0..=ROUNDS {
        let folder = tempfile::tempdir()?;
        let baseline = bare(&programs, folder.path()).await?;
        let dir = format!("--dir={}/cluster", folder.path().display());
        let created = timed_up(&dir).and_then(|time| garboard(&["down", &dir]).map(|_| time));
        let resumed = timed_up(&dir);
        garboard(&["down", "--delete", &dir])?;
        for (times, time) in times.iter_mut().zip([baseline, created?, resumed?]).filter(|_| round > 0) {
            times.push(time.as_secs_f64());
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    println!("{ROUNDS} rounds, in seconds      median    least     most    ratio");
    for (label, row) in ["bare etcd and apiserver", "up, creating", "up, resuming"].iter().zip(&times) {
        let middle = median(row.clone());
        let ratio = middle / median(times[0].clone());
        println!("{label:24} {:7.2}  {:7.2}  {:7.2}  {ratio:7.2}", middle, row[0], row[ROUNDS - 1]);
    }
    Ok(())
}

fn timed_up(dir: &str) -> Result<Duration> {
    let began = Instant::now();
    garboard(&["up", "--nodes", "0", dir]).map(|_| began.elapsed())
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// The least that serves: etcd in plain text and with Garboard's short election, keys made beforehand, no audit log.
async fn bare(programs: &Value, folder: &Path) -> Result<Duration> {
    let (pki, now) = (Store(folder.into()), jiff::Timestamp::now());
    let authority = pki.ensure_authority("ca", now)?;
    pki.ensure_leaf(
        "api",
        &Subject { name: "api".into(), hosts: vec!["127.0.0.1".into()], ..Subject::default() },
        &authority,
        now,
    )?;
    pki.ensure_signing_key("accounts")?;
    let trusted = reqwest::Certificate::from_pem(authority.certificate.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build()?;
    let [etcd, peer, api] = ports::pick(18000..19000).context("no free port")?;

    let start = async |program: &str, flags: String, probe: String| {
        let mut command = Command::new(programs[program]["path"].as_str().context("no such program")?);
        command.args(flags.split_whitespace()).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
        let mut running = Running(command.spawn()?);
        while !client.get(&probe).send().await.is_ok_and(|reply| reply.status().is_success()) {
            ensure!(running.0.try_wait()?.is_none(), "{program} has ended");
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(running)
    };
    let began = Instant::now();
    let url = format!("http://127.0.0.1:{etcd}");
    let flags = format!(
        "--data-dir=etcd --listen-client-urls={url} --advertise-client-urls={url} \
         --listen-peer-urls=http://127.0.0.1:{peer} --heartbeat-interval=20 --election-timeout=100"
    );
    let _etcd = start("etcd", flags, format!("{url}/health")).await?;
    let flags = format!(
        "--etcd-servers={url} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api} \
         --endpoint-reconciler-type=none --tls-cert-file=api.crt --tls-private-key-file=api.key \
         --authorization-mode=RBAC --service-cluster-ip-range=172.30.0.0/16 --service-account-issuer=https://bare \
         --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key"
    );
    let _api = start("kube-apiserver", flags, format!("https://127.0.0.1:{api}/readyz")).await?;
    Ok(began.elapsed())
}
