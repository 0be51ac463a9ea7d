//! `garboard hosted create`.

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use garboard_api::conditions::is_node_ready;
use garboard_api::hypershift::{HostedCluster, NodePool};
use garboard_cluster::ApiError;
use garboard_host::files;
use garboard_hosted::release::DEFAULT;
use garboard_hosted::status::{NAMESPACE_KEY, VALIDITIES};
use garboard_images::registry::AuthFile;
use garboard_machines::local::KIND_LABEL;
use k8s_openapi::api::core::v1::{Namespace, Node, Secret};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::manifests::{self, Design, Etcd, Platform};
use super::{Patience, Session, WhichGuest, condition};
use crate::BadInput;
use crate::output::{self, Output};

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    which: WhichGuest,
    /// The release image, or `default` for a local cluster's own programs.
    #[arg(long, value_name = "IMAGE", default_value = DEFAULT)]
    release: String,
    /// A Docker auth file, for the release and the guest's nodes.
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,
    /// What its nodes run on [default: local in a local cluster, otherwise none].
    #[arg(long)]
    platform: Option<Platform>,
    /// How many local nodes to give it.
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(i32).range(0..))]
    nodes: i32,
    /// Three replicas of etcd, the API server and base, and two of the rest.
    #[arg(long)]
    highly_available: bool,
    /// Where its objects are stored.
    #[arg(long, default_value = "dedicated")]
    etcd: Etcd,
    /// An etcd snapshot to start from, which the pods download.
    #[arg(long, value_name = "URL")]
    restore_from: Option<String>,
    /// Publish the API server through a LoadBalancer Service, and not a NodePort.
    #[arg(long)]
    load_balancer: bool,
    /// A name or address that leads to the management cluster's nodes [default: the first one's].
    #[arg(long, value_name = "HOST", conflicts_with = "load_balancer")]
    address: Option<String>,
    /// A capability to turn on.
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',')]
    enable: Vec<String>,
    /// A capability to turn off.
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',')]
    disable: Vec<String>,
    /// Print the objects, and create nothing.
    #[arg(long)]
    render: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    name: String,
    namespace: String,
    available: bool,
    control_plane_namespace: Option<Value>,
    endpoint: Option<String>,
}

pub(super) async fn create<K: Clone + Debug + DeserializeOwned + Serialize>(
    api: &Api<K>,
    object: &Value,
    dry_run: bool,
) -> Result<K> {
    let params = PostParams { dry_run, ..PostParams::default() };
    api.create(&params, &serde_json::from_value(object.clone())?).await.map_err(|error| match ApiError::from(error) {
        error if error.code() == Some(422) => BadInput::because(error).into(),
        error => error.into(),
    })
}

/// The address of the first node that runs pods, and whether that is a local one.
fn first_node(nodes: &[Node]) -> Option<(String, bool)> {
    let described = |node: &Node| {
        let (status, kind) = (node.status.as_ref()?, node.labels().get(KIND_LABEL).map(String::as_str));
        let of = |type_: &str| status.addresses.iter().flatten().find(|it| it.type_ == type_);
        (is_node_ready(status) && kind != Some("simulated"))
            .then_some((of("ExternalIP").or_else(|| of("InternalIP"))?.address.clone(), kind.is_some()))
    };
    nodes.iter().find_map(described)
}

impl Create {
    fn pull_secret(&self) -> Result<Vec<u8>> {
        let Some(path) = &self.pull_secret else { return Ok(br#"{"auths":{}}"#.into()) };
        let (auth, problems) = AuthFile::parse(&files::read(path, 1 << 19).map_err(BadInput::because)?);
        match problems.first() {
            Some(problem) => Err(BadInput(format!("{}: {problem}", path.display())).into()),
            None => Ok(auth.reveal().into()),
        }
    }

    /// The pull secret, the HostedCluster and perhaps a NodePool.
    async fn objects(&self, session: &Session<'_>) -> Result<(Value, Value, Option<Value>)> {
        let pull_secret = manifests::pull_secret(&self.which, self.pull_secret()?);
        if self.etcd == Etcd::Shared && (self.highly_available || self.restore_from.is_some()) {
            bail!(BadInput::because(
                "--etcd shared goes with neither --highly-available nor --restore-from; leave one out"
            ));
        }
        let nodes =
            Api::<Node>::all(session.management.client()).list(&ListParams::default()).await.map_err(ApiError::from)?;
        let no_node =
            "the management cluster has no Ready node to run a control plane; add one with `garboard node add`";
        let (address, is_local) = first_node(&nodes.items).ok_or_else(|| anyhow!(no_node))?;
        let design = Design {
            release: &self.release,
            platform: self.platform.unwrap_or(if is_local { Platform::Local } else { Platform::None }),
            is_highly_available: self.highly_available,
            etcd: self.etcd,
            snapshot: self.restore_from.as_deref(),
            address: (!self.load_balancer).then(|| self.address.as_deref().unwrap_or(&address)),
            capabilities: [&self.enable, &self.disable],
        };
        let pool = (self.nodes > 0).then(|| manifests::pool(&self.which, &self.release, self.nodes));
        Ok((pull_secret, manifests::cluster(&self.which, &design), pool))
    }

    pub async fn run(self) -> Result<()> {
        let (session, WhichGuest { guest, namespace, .. }) = (self.which.connect().await?, &self.which);
        let (pull_secret, cluster, pool) = self.objects(&session).await?;
        if self.render {
            let objects = Vec::from_iter([pull_secret, cluster].into_iter().chain(pool));
            let documents = objects.iter().map(garboard_api::yaml::write).collect::<Result<Vec<_>, _>>()?;
            return self
                .output
                .print(&json!({ "apiVersion": "v1", "kind": "List", "items": objects }), |_| documents.join("---\n"));
        }
        if session.find().await?.is_some() {
            bail!("{namespace}/{guest} exists; use another name, or first run `{}`", self.which.command("destroy"));
        }
        let namespaces = Api::<Namespace>::all(session.management.client());
        if namespaces.get_opt(namespace).await.map_err(ApiError::from)?.is_none() {
            // Another command may get there first.
            let made = create(&namespaces, &json!({ "metadata": { "name": namespace } }), false).await;
            made.err().filter(|error| !error.downcast_ref().is_some_and(ApiError::is_conflict)).map_or(Ok(()), Err)?;
        }
        // A cluster that the API server would refuse must leave no Secret behind.
        create(&session.api::<HostedCluster>(), &cluster, true).await?;
        let former =
            session.api::<Secret>().get_opt(pull_secret["metadata"]["name"].as_str().unwrap_or_default()).await;
        if let Some(left) = former.map_err(ApiError::from)?.filter(|it| it.labels().contains_key(manifests::MADE_HERE))
        {
            // If this fails, Kubernetes has collected it, or creating it again says why.
            drop(session.api::<Secret>().delete(&left.name_any(), &DeleteParams::default()).await);
        }
        let secret = create(&session.api::<Secret>(), &pull_secret, false).await?;
        let uid = create(&session.api::<HostedCluster>(), &cluster, false).await?.metadata.uid;
        let owner = json!({ "apiVersion": cluster["apiVersion"], "kind": cluster["kind"], "name": guest, "uid": uid });
        let owned = Patch::Merge(json!({ "metadata": { "ownerReferences": [owner] } }));
        session
            .api::<Secret>()
            .patch(&secret.name_any(), &PatchParams::default(), &owned)
            .await
            .map_err(ApiError::from)?;
        if let Some(pool) = &pool {
            create(&session.api::<NodePool>(), pool, false).await?;
        }
        self.patience.until(&format!("{guest} is not available"), async || self.lack(&session).await).await?;
        self.print(&session.cluster().await?)
    }

    async fn lack(&self, session: &Session<'_>) -> Result<Option<String>> {
        let cluster = session.cluster().await?;
        let faults = VALIDITIES.iter().filter_map(|type_| condition(&cluster, type_)).filter(|it| it.status == "False");
        if let Some(fault) = faults.into_iter().find(|fault| fault.reason != "WaitingForImages") {
            let again = self.which.command("destroy");
            bail!(
                "{} cannot become available: {}\nCorrect that and it goes on, or run `{again}`.",
                self.which.guest,
                fault.message
            );
        }
        match condition(&cluster, "Available") {
            None => Ok(Some("Waiting for the platform process".into())),
            Some(available) if available.status != "True" => Ok(Some(available.message.clone())),
            Some(_) if self.nodes > 0 => session.pool_lack(&self.which.guest, self.nodes).await,
            Some(_) => Ok(None),
        }
    }

    fn print(&self, cluster: &HostedCluster) -> Result<()> {
        let status = cluster.status.clone().unwrap_or_default();
        let created = Created {
            name: self.which.guest.clone(),
            namespace: self.which.namespace.clone(),
            available: garboard_hosted::status::holds(Some(&status), "Available"),
            control_plane_namespace: status.extra.get(NAMESPACE_KEY).cloned(),
            endpoint: status.control_plane_endpoint.map(|it| garboard_hosted::url(&it.host, it.port)),
        };
        self.output.print(&created, |Created { name, available, endpoint, .. }| {
            match endpoint.as_ref().filter(|_| *available) {
                Some(url) => {
                    let (file, join) = (format!("{name}.kubeconfig"), format!("  {}\n", self.which.command("join")));
                    let join = if self.nodes == 0 { join.as_str() } else { "" };
                    format!(
                        "{name} is available at {}. Next:\n  {} > {file}\n{join}",
                        output::inert(url),
                        self.which.command("kubeconfig")
                    )
                }
                None => format!("{name} is being created; see `oc get hc -n {}`.\n", self.which.namespace),
            }
        })
    }
}
