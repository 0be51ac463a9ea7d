//! `garboard hosted`.

mod create;
mod join;
mod manifests;
mod release;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use clap::{Args, Subcommand};
use garboard_api::hypershift::{HostedCluster, NodePool};
use garboard_cluster::{ApiError, Management};
use garboard_hosted::credentials::{ADMIN, DEVELOPER, KUBECONFIG};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::DeleteParams;
use kube::{Api, Resource};

use super::starting::duration;
use crate::place::AnyCluster;
use crate::{BadInput, output, progress};

#[derive(Subcommand)]
pub enum Hosted {
    /// Create a hosted cluster, and wait until it is available.
    Create(create::Create),
    /// Print a hosted cluster's kubeconfig.
    Kubeconfig {
        #[command(flatten)]
        which: WhichGuest,
        /// An ordinary user's, in place of the administrator's.
        #[arg(long)]
        developer: bool,
    },
    /// Add a local node to a hosted cluster, or print the steps for another machine.
    Join(join::Join),
    /// Push a release of this machine's etcd, Kubernetes and Garboard, for a management cluster that is not local.
    Release(release::Release),
    /// Delete a hosted cluster with its nodes and its data, and wait until it is gone.
    Destroy {
        #[command(flatten)]
        which: WhichGuest,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(Args)]
pub struct WhichGuest {
    /// The HostedCluster's name.
    #[arg(value_name = "GUEST", value_parser = object_name)]
    guest: String,
    /// Its namespace.
    #[arg(short, long, default_value = "clusters", value_parser = object_name)]
    namespace: String,
    #[command(flatten)]
    management: AnyCluster,
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'))
    };
    let is_valid = text.len() <= 63 && text.split('.').all(is_label);
    if is_valid { Ok(text.into()) } else { Err("use up to 63 lower-case letters, digits, and inner hyphens and dots") }
}

#[derive(Args)]
pub struct Patience {
    /// How long to wait, such as 90s or 10m. Past it the work goes on in the cluster.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    /// Do not wait.
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl Patience {
    /// Asks what is `lacking` until nothing is. Without a terminal, each new answer gets a line.
    async fn until(&self, goal: &str, mut lacking: impl AsyncFnMut() -> Result<Option<String>>) -> Result<()> {
        let (spinner, began, mut last) = (progress::spinner(), Instant::now(), String::new());
        if self.no_wait {
            return Ok(());
        }
        loop {
            let lack = match lacking().await {
                Ok(None) => break,
                Ok(Some(lack)) => lack,
                Err(error) if matches!(error.downcast_ref(), Some(ApiError::Unanswered(_))) => error.to_string(),
                Err(error) => return Err(error),
            };
            if began.elapsed() >= self.timeout {
                bail!("{goal} after {} s: {lack}", self.timeout.as_secs());
            }
            if spinner.is_hidden() && lack != last {
                output::note(&lack);
            }
            spinner.set_message(output::inert(&lack));
            last = lack;
            tokio::time::sleep((began.elapsed() / 100).clamp(Duration::from_millis(100), Duration::from_secs(1))).await;
        }
        Ok(())
    }
}

/// One hosted cluster's place in its management cluster.
struct Session<'a> {
    which: &'a WhichGuest,
    management: Management,
}

impl WhichGuest {
    async fn connect(&self) -> Result<Session<'_>> {
        let (files, context) = (self.management.kubeconfigs()?, self.management.context.clone());
        Ok(Session {
            which: self,
            management: Management::connect_to_context(&files, context).await.map_err(BadInput::because)?,
        })
    }

    /// A further command about the same guest.
    fn command(&self, verb: &str) -> String {
        let namespace = if self.namespace == "clusters" { String::new() } else { format!(" -n {}", self.namespace) };
        format!("garboard hosted {verb} {}{namespace}{}", self.guest, self.management.flags())
    }
}

fn condition<'a>(cluster: &'a HostedCluster, type_: &str) -> Option<&'a Condition> {
    cluster.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
}

impl Session<'_> {
    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.management.client(), &self.which.namespace)
    }

    async fn find(&self) -> Result<Option<HostedCluster>> {
        Ok(self.api::<HostedCluster>().get_opt(&self.which.guest).await.map_err(ApiError::from)?)
    }

    async fn cluster(&self) -> Result<HostedCluster> {
        let WhichGuest { guest, namespace, .. } = self.which;
        self.find().await?.ok_or_else(|| {
            BadInput(format!("there is no HostedCluster {namespace}/{guest}; see `oc get hc -A`")).into()
        })
    }

    async fn kubeconfig(&self, namespace: &str, name: &str) -> Result<Vec<u8>> {
        let secret = Api::<Secret>::namespaced(self.management.client(), namespace)
            .get_opt(name)
            .await
            .map_err(ApiError::from)?;
        let file = secret.and_then(|secret| secret.data?.remove(KUBECONFIG));
        Ok(file
            .ok_or_else(|| {
                anyhow!("{} has no kubeconfig yet; see `oc get hc -n {}`", self.which.guest, self.which.namespace)
            })?
            .0)
    }

    /// What keeps a NodePool from having `count` Ready nodes.
    async fn pool_lack(&self, name: &str, count: i32) -> Result<Option<String>> {
        let status = self.api::<NodePool>().get(name).await.map_err(ApiError::from)?.status.unwrap_or_default();
        let ready = garboard_api::conditions::find(&status.conditions, "Ready");
        let is_met = status.replicas >= Some(count) && garboard_api::conditions::is_true(&status.conditions, "Ready");
        Ok((!is_met).then(|| {
            ready.and_then(|it| it.message.clone()).unwrap_or_else(|| format!("Waiting for the NodePool {name}"))
        }))
    }
}

impl Hosted {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Create(create) => create.run().await,
            Self::Join(join) => join.run().await,
            Self::Release(release) => release.run().await,
            Self::Kubeconfig { which, developer } => {
                let session = which.connect().await?;
                session.cluster().await?;
                let name = format!("{}-{}", which.guest, if developer { DEVELOPER } else { ADMIN });
                output::raw(&session.kubeconfig(&which.namespace, &name).await?)
            }
            Self::Destroy { which, patience } => destroy(&which.connect().await?, &patience).await,
        }
    }
}

async fn destroy(session: &Session<'_>, patience: &Patience) -> Result<()> {
    let (name, uid) = (&session.which.guest, session.cluster().await?.metadata.uid);
    session.api::<HostedCluster>().delete(name, &DeleteParams::default()).await.map_err(ApiError::from)?;
    let lacking = async || {
        let left = session.find().await?.filter(|cluster| cluster.metadata.uid == uid);
        let stage = |cluster: &HostedCluster| {
            condition(cluster, "Progressing").filter(|it| it.reason == "Deleting").map(|it| it.message.clone())
        };
        Ok(left.map(|cluster| stage(&cluster).unwrap_or_else(|| "Waiting for the platform process".into())))
    };
    patience.until(&format!("{name} is not gone"), lacking).await?;
    output::note(if patience.no_wait { format!("{name} is being destroyed.") } else { format!("Destroyed {name}.") });
    Ok(())
}
