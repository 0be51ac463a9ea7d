//! The writes to namespaces that stand for writes to projects. The caller has been authorized.

use std::time::Duration;

use garboard_cluster::{ApiError, Backoff};
use garboard_policy::project::{Project, ProjectRequest, Refusal, change, twin_uid};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::RoleBinding;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy};
use kube::{Api, ResourceExt};
use serde_json::Value;

use super::access::{Access, DO_ANYTHING};
use super::catalog::Catalog;
use super::reply::{Failure, Outcome};

/// On a new cluster, the controller manager has yet to fill the `admin` role.
const ADMISSION_PATIENCE: Duration = Duration::from_secs(30);
const ADMISSION_CHECKS: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(200));
const UPDATE_ATTEMPTS: usize = 5;

/// Writes for one caller.
#[derive(Clone)]
pub(super) struct Writer {
    pub access: Access,
    pub dry_run: bool,
}

impl Writer {
    /// Makes a project that the caller administers, or leaves nothing behind.
    pub(super) async fn provision(&self, request: ProjectRequest) -> Outcome<Project> {
        let (namespace, binding) = change::requested(request, &self.access.caller.user.name)?;
        let writer = self.clone();
        // A task of its own, since a caller who hangs up must not leave a namespace without an admin.
        let task = tokio::spawn(async move {
            let namespace = writer.create_namespace(&namespace).await?;
            if !writer.dry_run
                && let Err(mut failure) = writer.admit(&namespace.name_any(), &binding).await
            {
                writer.abandon(&namespace).await;
                // A client that tried again at once would find the name still taken.
                failure.0.0.details.iter_mut().for_each(|details| details.retry_after_seconds = None);
                return Err(failure);
            }
            Ok(namespace.into())
        });
        task.await.map_err(|error| Refusal::new(500, "InternalError", error.to_string()))?
    }

    /// Binds the caller, and returns once the API server's authorizer acts on that.
    async fn admit(&self, name: &str, binding: &RoleBinding) -> Outcome<()> {
        let admitted = async {
            Api::namespaced(self.access.client.clone(), name).create(&PostParams::default(), binding).await?;
            let mut checks = ADMISSION_CHECKS;
            // One right that `admin` has directly, and one that reaches it last, through `view` and `edit`.
            while !(self.access.has_on_project("delete", name).await? && self.access.sees(name).await?) {
                tokio::time::sleep(checks.fail()).await;
            }
            Ok(())
        };
        let late = |_| Refusal::new(504, "Timeout", format!("the role admin did not take effect in project {name:?}"));
        tokio::time::timeout(ADMISSION_PATIENCE, admitted).await.map_err(late)?
    }

    async fn abandon(&self, namespace: &Namespace) {
        let (name, only_ours) = (namespace.name_any(), Preconditions { uid: namespace.uid(), resource_version: None });
        if let Err(error) = self.namespaces().delete(&name, &DeleteParams::default().preconditions(only_ours)).await {
            tracing::warn!("cannot remove the half-made project {name}: {}", ApiError::from(error));
        }
    }

    /// Makes a project that nobody is bound in.
    pub(super) async fn create(&self, project: Project) -> Outcome<Project> {
        let namespace = change::created(project, self.access.has_cluster_wide(DO_ANYTHING).await?)?;
        Ok(self.create_namespace(&namespace).await?.into())
    }

    async fn create_namespace(&self, namespace: &Namespace) -> Outcome<Namespace> {
        match self.namespaces().create(&PostParams { dry_run: self.dry_run, field_manager: None }, namespace).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                Err(Refusal::already_exists(&namespace.name_any()).into())
            }
            created => Ok(created?),
        }
    }

    /// Makes the project what `propose` makes of it. If another write gets in between, it is proposed again.
    pub(super) async fn update(
        &self,
        catalog: &Catalog,
        name: &str,
        propose: impl Fn(&Project) -> Result<Project, Refusal>,
    ) -> Outcome<Project> {
        let params = PatchParams { dry_run: self.dry_run, ..PatchParams::default() };
        for _ in 0..UPDATE_ATTEMPTS {
            let current = catalog.get(name).await?;
            let Some(patch) = change::updated(&current, &propose(&current)?)? else { return Ok(current) };
            match self.namespaces().patch(name, &params, &Patch::Merge(patch)).await {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                written => return Ok(written?.into()),
            }
        }
        Err(Refusal::conflict(name).into())
    }

    /// `options` are DeleteOptions, or null.
    pub(super) async fn delete(&self, name: &str, options: Value) -> Outcome<()> {
        let unreadable = |error| Refusal::bad_request(format!("cannot read the DeleteOptions: {error}"));
        let options = serde_json::from_value::<Option<DeleteOptions>>(options).map_err(unreadable)?.unwrap_or_default();
        let params = DeleteParams {
            dry_run: self.dry_run || options.dry_run.is_some_and(|stages| !stages.is_empty()),
            grace_period_seconds: None,
            propagation_policy: match options.propagation_policy.as_deref() {
                Some("Orphan") => Some(PropagationPolicy::Orphan),
                Some("Foreground") => Some(PropagationPolicy::Foreground),
                _ => None,
            },
            preconditions: options.preconditions.map(|given| Preconditions {
                uid: given.uid.as_deref().map(twin_uid),
                resource_version: given.resource_version,
            }),
        };
        self.namespaces().delete(name, &params).await.map(drop).map_err(Failure::from)
    }

    fn namespaces(&self) -> Api<Namespace> {
        Api::all(self.access.client.clone())
    }
}
