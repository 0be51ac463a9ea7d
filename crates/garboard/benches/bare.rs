//! The baseline of start-up times: etcd and kube-apiserver alone.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use garboard_host::pki::{Store, Subject};
use garboard_host::ports;
use serde_json::Value;

use crate::common::median;

/// Prints each row's times in seconds, beside the first row's.
pub fn print_times<const N: usize>(labels: [&str; N], mut times: [Vec<f64>; N]) {
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    println!("{} rounds, in seconds      median    least     most    ratio", times[0].len());
    for (label, row) in labels.iter().zip(&times) {
        let middle = median(row.clone());
        let ratio = middle / median(times[0].clone());
        println!("{label:24} {middle:7.2}  {:7.2}  {:7.2}  {ratio:7.2}", row[0], row[row.len() - 1]);
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// The least that serves: etcd in plain text and with Garboard's short election, keys made beforehand, no audit log.
pub async fn time(programs: &Value, folder: &Path) -> Result<Duration> {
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
