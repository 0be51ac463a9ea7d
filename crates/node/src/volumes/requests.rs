//! Carries out the provisioner's tasks.

use std::sync::Mutex;
use std::time::Duration;

use garboard_cluster::{ApiError, Client};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, PersistentVolume, PersistentVolumeClaim};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};

use super::claim::Claim;
use super::folders::{FolderError, Folders};
use super::name::Name;
use super::volume::{self, Step, Volume};
use super::world::{Task, World};
use crate::queue::{Again, lock, unless_overtaken};

/// Events expire, and a refused claim may stay.
const REMINDER: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Folder(#[from] FolderError),
}

pub(super) struct Requests<'a> {
    pub client: Client,
    pub world: &'a Mutex<World>,
    pub folders: Folders,
}

impl Requests<'_> {
    fn volumes(&self) -> Api<PersistentVolume> {
        Api::all(self.client.clone())
    }

    pub(super) async fn tend(&self, name: Name) -> Result<Again, Error> {
        let Some(task) = lock(self.world).task(&name) else { return Ok(None) };
        match task {
            Task::Provision(order) => {
                let (claim, volume) = *order;
                if let Err(error) = self.provision(&name, &volume).await {
                    drop(self.warn(&claim, &error.to_string()).await);
                    return Err(error);
                }
            }
            Task::Refuse(claim, objection) => {
                self.warn(&claim, objection).await?;
                return Ok(Some(REMINDER));
            }
            Task::Tend(_, Step::Keep) => self.folders.ensure(&name).await?,
            Task::Tend(volume, Step::Hold) => self.hold(&volume, true).await?,
            Task::Tend(volume, Step::LetGo) => self.hold(&volume, false).await?,
            Task::Tend(volume, Step::Abandon) => {
                self.folders.remove_if_empty(&name).await?;
                self.hold(&volume, false).await?;
            }
            Task::Tend(volume, Step::Reclaim) => {
                if self.is_still_released(&volume).await? {
                    self.folders.remove(&name).await?;
                    self.delete(&volume).await?;
                }
            }
        }
        Ok(None)
    }

    /// The draft comes first, so that a claim is not bound where no folder can be made.
    async fn provision(&self, name: &Name, volume: &PersistentVolume) -> Result<(), Error> {
        self.folders.draft(name).await?;
        match self.volumes().create(&PostParams::default(), volume).await {
            Ok(_) => Ok(self.folders.ensure(name).await?),
            failure => {
                self.folders.discard_draft(name).await?;
                Ok(unless_overtaken(failure)?)
            }
        }
    }

    async fn warn(&self, claim: &Claim, message: &str) -> Result<(), ApiError> {
        let event = claim.warning(message, Timestamp::now());
        let events = Api::<Event>::namespaced(self.client.clone(), &event.namespace().unwrap_or_default());
        unless_overtaken(events.create(&PostParams::default(), &event).await)
    }

    async fn hold(&self, volume: &Volume, is_held: bool) -> Result<(), ApiError> {
        let patch = Patch::Merge(volume.holding(is_held));
        unless_overtaken(self.volumes().patch(volume.name.as_str(), &PatchParams::default(), &patch).await)
    }

    /// No data is removed on the word of a cache.
    async fn is_still_released(&self, volume: &Volume) -> Result<bool, ApiError> {
        let Some((namespace, name)) = volume.claim.clone().and_then(|claim| claim.namespace.zip(claim.name)) else {
            return Ok(false);
        };
        let claim = Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), &namespace).get_opt(&name).await?;
        let live = self.volumes().get_opt(volume.name.as_str()).await?.and_then(volume::see);
        Ok(live.as_ref() == Some(volume) && !claim.is_some_and(|claim| volume.is_wanted_by(&claim)))
    }

    /// One write for each pass: first the deletion, and when the watch shows that, the finalizer.
    async fn delete(&self, volume: &Volume) -> Result<(), ApiError> {
        if !volume.is_deleting {
            let unchanged = Preconditions { resource_version: Some(volume.version.clone()), uid: None };
            let params = DeleteParams::default().preconditions(unchanged);
            unless_overtaken(self.volumes().delete(volume.name.as_str(), &params).await)
        } else if volume.is_held() {
            self.hold(volume, false).await
        } else {
            Ok(())
        }
    }
}
