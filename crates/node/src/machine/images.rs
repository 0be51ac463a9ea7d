//! Hands containerd the cluster's image archives.

use std::path::Path;
use std::time::Duration;

use garboard_host::{files, process};
use tokio::sync::{Notify, watch};

use super::{Guesthood, Report, Service, paths};

const RETRY: Duration = Duration::from_secs(10);

fn archives() -> Vec<String> {
    let names = files::names(Path::new(paths::IMAGES)).unwrap_or_default();
    let spared = Guesthood::own().unwrap_or_default().spared;
    let is_needed = |name: &String| !name.starts_with('.') && !spared.iter().any(|ending| name.ends_with(ending));
    names.into_iter().filter(|name| name.ends_with(".tar")).filter(is_needed).collect()
}

/// Whether every archive has been imported or refused.
pub(super) fn has_tried(report: &Report) -> bool {
    archives().iter().all(|name| report.imported.contains(name) || report.refused.contains_key(name))
}

/// Imports each archive once, and looks for new ones whenever the node is `asked` for its report.
pub(super) async fn keep_imported(report: &watch::Sender<Report>, asked: &Notify) {
    let mut last_retry = tokio::time::Instant::now();
    loop {
        drop(report.subscribe().wait_for(|report| report.is_ready(Service::Containerd)).await);
        let retries = last_retry.elapsed() > RETRY;
        if retries {
            last_retry = tokio::time::Instant::now();
        }
        let archives = archives();
        for name in &archives {
            let is_done =
                |report: &Report| report.imported.contains(name) || (!retries && report.refused.contains_key(name));
            if !is_done(&report.borrow()) {
                let outcome = import(name).await;
                report.send_modify(|report| match outcome {
                    Ok(()) => drop((report.refused.remove(name), report.imported.insert(name.clone()))),
                    Err(cause) => drop(report.refused.insert(name.clone(), cause)),
                });
            }
        }
        report.send_modify(|report| {
            report.imported.retain(|name| archives.contains(name));
            report.refused.retain(|name, _| archives.contains(name));
        });
        asked.notified().await;
    }
}

async fn import(name: &str) -> Result<(), String> {
    let marker = Path::new(paths::IMPORTED).join(name);
    if marker.exists() {
        return Ok(());
    }
    let arguments = ["--namespace=k8s.io", "images", "import", &format!("{}/{name}", paths::IMAGES)];
    process::run(Path::new("ctr"), &arguments, "").await.map_err(|error| error.to_string())?;
    tracing::info!("imported {name}");
    let noted = files::create_folder(Path::new(paths::IMPORTED)).and_then(|()| files::write(&marker, b""));
    noted.map_err(|error| error.to_string())
}
