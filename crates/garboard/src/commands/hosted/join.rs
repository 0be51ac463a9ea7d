//! `garboard hosted join`.

use anyhow::{Context, Result, bail};
use clap::Args;
use garboard_api::hypershift::{HostedCluster, NodePool};
use garboard_cluster::ApiError;
use garboard_hosted::LOCAL_CLOUD;
use garboard_hosted::credentials::BOOTSTRAP;
use garboard_hosted::status::NAMESPACE_KEY;
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::json;

use super::create::create;
use super::{Patience, Session, WhichGuest, manifests};
use crate::output::{self, Output};

#[derive(Args)]
pub struct Join {
    #[command(flatten)]
    which: WhichGuest,
    /// How many local nodes.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..))]
    count: i32,
    /// Print the steps for another machine, and change nothing.
    #[arg(long, conflicts_with = "count")]
    steps: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Joined {
    node_pool: String,
    replicas: i32,
}

impl Join {
    pub async fn run(self) -> Result<()> {
        let session = self.which.connect().await?;
        let cluster = session.cluster().await?;
        if self.steps {
            let steps = steps(&self.which, &cluster)?;
            let numbered = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}\n"));
            return self.output.print(&json!({ "steps": steps }), |_| numbered.collect());
        }
        let (name, replicas) = (&self.which.guest, self.grow(&session, &cluster).await?);
        self.patience.until("the nodes are not ready", async || session.pool_lack(name, replicas).await).await?;
        let verb = if self.patience.no_wait { "asks for" } else { "has" };
        let text = format!("The NodePool {name} {verb} {replicas} node{}.\n", if replicas == 1 { "" } else { "s" });
        self.output.print(&Joined { node_pool: name.clone(), replicas }, |_| text)
    }

    /// Makes or scales the pool that is named as the cluster, and gives its new size.
    async fn grow(&self, session: &Session<'_>, cluster: &HostedCluster) -> Result<i32> {
        let (pools, name) = (session.api::<NodePool>(), &self.which.guest);
        let Some(pool) = pools.get_opt(name).await.map_err(ApiError::from)? else {
            create(&pools, &manifests::pool(&self.which, &cluster.spec.release.image, self.count), false).await?;
            return Ok(self.count);
        };
        if pool.spec.platform.type_ != LOCAL_CLOUD
            || pool.spec.cluster_name != *name
            || pool.spec.auto_scaling.is_some()
        {
            bail!(
                "the NodePool {name} is not a fixed pool of this cluster's local nodes; scale one that is, or use --steps"
            );
        }
        let replicas = pool.spec.replicas.unwrap_or(0).max(0).saturating_add(self.count);
        let patch = json!({ "metadata": { "resourceVersion": pool.metadata.resource_version }, "spec": { "replicas": replicas } });
        pools.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map_err(ApiError::from)?;
        Ok(replicas)
    }
}

fn steps(which: &WhichGuest, cluster: &HostedCluster) -> Result<Vec<String>> {
    let status = cluster.status.clone().unwrap_or_default();
    let plane = status.extra.get(NAMESPACE_KEY).and_then(|name| name.as_str()).zip(status.control_plane_endpoint);
    let (namespace, endpoint) =
        plane.with_context(|| format!("{} is not published yet; see `oc get hc -A`", which.guest))?;
    let (namespace, url) =
        (output::shell_word(namespace), output::inert(&garboard_hosted::url(&endpoint.host, endpoint.port)));
    let cloud =
        if cluster.spec.platform.type_ == LOCAL_CLOUD { "" } else { " On a cloud, add --cloud-provider=external." };
    Ok(vec![
        format!(
            "Install a kubelet and a container runtime on the machine. It must reach {url}, and the control plane's pods must reach its port 10250."
        ),
        format!(
            "From the management cluster, take two files to it:\n   \
             oc extract -n {namespace} secret/{BOOTSTRAP} --to=- > bootstrap.kubeconfig\n   \
             oc extract -n {namespace} configmap/kas-config --keys=kubelet-callers.crt --to=- > callers.crt"
        ),
        format!(
            "Set serverTLSBootstrap, rotateCertificates and authentication.x509.clientCAFile: callers.crt in the kubelet's configuration, \
             and start it with --bootstrap-kubeconfig=bootstrap.kubeconfig --kubeconfig=/var/lib/kubelet/kubeconfig.{cloud}"
        ),
        format!(
            "In the guest, approve its client request, and then its serving request:\n   {} > guest.kubeconfig\n   \
             oc --kubeconfig guest.kubeconfig get csr\n   oc --kubeconfig guest.kubeconfig adm certificate approve NAME",
            which.command("kubeconfig")
        ),
        "Install a network plugin, a Service proxy and DNS in the guest. Garboard brings those only to local nodes."
            .into(),
    ])
}
