//! How soon a new Route serves beside 5,000 others, and whether reloads and endpoint changes drop a request.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future, stream};
use garboard_api::route::Route;
use garboard_host::user;
use kube::Api;
use serde_json::json;
use tokio::time::sleep;

use crate::common::{garboard, median, own_host};

const ROUTES: usize = 5000;
const ROUNDS: usize = 11;
const CLIENTS: usize = 4;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    if !user::is_root() {
        println!("Routes need real nodes and so root; their benchmark is skipped.");
        return Ok(());
    }
    garboard(&["programs", "--nodes"])?;
    let _own_host = own_host().await?;
    let folder = tempfile::tempdir()?;
    let (dir, flag) = (folder.path().join("cluster"), format!("--dir={}", folder.path().join("cluster").display()));
    garboard(&["up", &flag])?;
    let outcome = measure(&dir).await;
    garboard(&["down", "--delete", &flag])?;
    outcome
}

fn oc(dir: &Path, arguments: &str) -> Result<()> {
    let output = Command::new(dir.join("bin/oc"))
        .env("KUBECONFIG", dir.join("auth/kubeconfig"))
        .args(arguments.split(' '))
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

struct Router {
    routes: Api<Route>,
    web: reqwest::Client,
}

impl Router {
    async fn create(&self, name: &str) -> Result<()> {
        let spec = json!({"host": format!("{name}.test"), "to": {"kind": "Service", "name": "web"}});
        let route = serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec}))?;
        Ok(self.routes.create(&Default::default(), &route).await.map(drop)?)
    }

    async fn serves(&self, name: &str) -> bool {
        let answer = self.web.get("http://127.0.0.1/passwd").header("host", format!("{name}.test")).send().await;
        match answer.and_then(reqwest::Response::error_for_status) {
            Ok(answer) => answer.bytes().await.is_ok(),
            Err(_) => false,
        }
    }

    async fn seconds_until_served(&self, name: &str) -> Result<f64> {
        let began = Instant::now();
        self.create(name).await?;
        while !self.serves(name).await {
            ensure!(began.elapsed() < Duration::from_secs(300), "{name} is not served");
            sleep(Duration::from_millis(10)).await;
        }
        Ok(began.elapsed().as_secs_f64())
    }

    async fn time(&self, title: &str, start: &str) -> Result<()> {
        let mut times = Vec::new();
        for round in 0..ROUNDS {
            sleep(Duration::from_secs(2)).await;
            times.push(self.seconds_until_served(&format!("{start}-{round}")).await?);
        }
        println!("{title:28}{:8.2}{:8.2}", median(times.iter().copied()), times.iter().copied().fold(0.0, f64::max));
        Ok(())
    }
}

async fn measure(dir: &Path) -> Result<()> {
    for name in ["a", "b"] {
        oc(
            dir,
            &format!(
                "run {name} --image=garboard.local/busybox:local --labels=app=web --command -- httpd -f -p 8080 -h /etc"
            ),
        )?;
    }
    oc(dir, "expose pod a --name=web --port=8080")?;
    let routes = Api::namespaced(garboard_cluster::connect(&dir.join("auth/kubeconfig")).await?, "default");
    let web = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(10)).build()?;
    let router = &Router { routes, web };
    router.seconds_until_served("first").await?;
    println!("{:28}{:>8}{:>8}", "Seconds until a Route serves", "median", "most");
    router.time("beside no others", "alone").await?;
    let create = async |number| router.create(&format!("many-{number}")).await;
    stream::iter(0..ROUTES).map(create).buffer_unordered(16).try_collect::<()>().await?;
    let is_reported =
        async |number| Ok::<_, kube::Error>(router.routes.get(&format!("many-{number}")).await?.status.is_some());
    let began = Instant::now();
    for number in [999, ROUTES - 1] {
        while !is_reported(number).await? {
            ensure!(began.elapsed() < Duration::from_secs(600), "the Route many-{number} has no status");
            sleep(Duration::from_secs(1)).await;
        }
    }
    router.time(&format!("beside {ROUTES}"), "crowded").await?;

    let (counts, is_done) = ([Cell::new(0), Cell::new(0)], Cell::new(false));
    let load = async || {
        while !is_done.get() {
            counts[usize::from(router.serves("first").await)].update(|count| count + 1);
        }
    };
    let churn = async {
        for round in 0..ROUNDS {
            let (dir, label) = (dir.to_owned(), if round % 2 == 0 { "off" } else { "web" });
            tokio::task::spawn_blocking(move || oc(&dir, &format!("label pod b --overwrite app={label}"))).await??;
            router.seconds_until_served(&format!("loaded-{round}")).await?;
        }
        anyhow::Ok(())
    };
    let churn = async { (churn.await, is_done.set(true)).0 };
    tokio::join!(future::join_all((0..CLIENTS).map(|_| load())), churn).1?;
    let [failed, served] = counts.map(Cell::into_inner);
    println!(
        "Through {ROUNDS} endpoint changes and {ROUNDS} new Routes: {failed} requests failed, {served} were served"
    );
    Ok(())
}
