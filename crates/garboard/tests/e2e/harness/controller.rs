//! One of the supervisor's controllers, run on a thread of the test.

use std::thread::JoinHandle;

use garboard_cluster::Client;
use serde_json::json;
use tokio::sync::oneshot;

use super::Cluster;

/// Dropping it stops the controller wherever it is, as a crash would.
pub struct Controller(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Controller {
    /// Runs `run` with no more permissions than `user` has.
    pub fn start<F>(cluster: &Cluster, user: &str, run: impl FnOnce(Client) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send,
    {
        #[expect(deprecated, reason = "the same provider as the binary's")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let mut kubeconfig = cluster.oc("config view --flatten -o json").json();
        kubeconfig["users"][0]["user"]["as"] = json!(user);
        cluster.write(user, kubeconfig.to_string());
        let (path, (stop, stopped)) = (cluster.scratch.join(user), oneshot::channel());
        let thread = std::thread::spawn(move || {
            let _log = tracing::subscriber::set_default(tracing_subscriber::fmt().with_test_writer().finish());
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::select! {
                    () = run(garboard_cluster::connect(&path).await.unwrap()) => panic!("the controller ended"),
                    _ = stopped => {}
                }
            });
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
