//! What the provisioner knows. Each change gives the names of the volumes that it bears on.

use std::collections::BTreeMap;

use garboard_cluster::cache::{Change, Key};
use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::api::storage::v1::StorageClass;

use super::claim::Claim;
use super::name::Name;
use super::volume::{Step, Volume};

pub(super) enum Task {
    Provision(Box<(Claim, PersistentVolume)>),
    Refuse(Box<Claim>, &'static str),
    Tend(Box<Volume>, Step),
}

#[derive(Default)]
pub(super) struct World {
    /// Only those that wait.
    claims: BTreeMap<Key, Claim>,
    classes: BTreeMap<Key, StorageClass>,
    volumes: BTreeMap<Key, Volume>,
}

impl World {
    pub(super) fn see_claims(&mut self, change: Change<Claim>) -> Vec<Name> {
        let touched = match &change {
            Change::One(_, claim) => claim.iter().map(|claim| claim.volume.clone()).collect(),
            Change::All(all) => all.values().map(|claim| claim.volume.clone()).collect(),
        };
        change.apply(&mut self.claims);
        touched
    }

    pub(super) fn see_classes(&mut self, change: Change<StorageClass>) -> Vec<Name> {
        change.apply(&mut self.classes);
        self.waiting().collect()
    }

    pub(super) fn see_volumes(&mut self, change: Change<Volume>) -> Vec<Name> {
        let touched = match &change {
            Change::One((_, name), _) => Name::parse(name).into_iter().collect(),
            Change::All(all) => all.values().map(|volume| volume.name.clone()).chain(self.waiting()).collect(),
        };
        change.apply(&mut self.volumes);
        touched
    }

    fn waiting(&self) -> impl Iterator<Item = Name> {
        self.claims.values().map(|claim| claim.volume.clone())
    }

    pub(super) fn task(&self, name: &Name) -> Option<Task> {
        if let Some(volume) = self.volumes.get(&(String::new(), name.as_str().into())) {
            return volume.step().map(|step| Task::Tend(Box::new(volume.clone()), step));
        }
        let claim = self.claims.values().find(|claim| claim.volume == *name)?;
        let class = self.classes.get(&(String::new(), claim.class.clone()))?;
        Some(match claim.objection() {
            Some(objection) => Task::Refuse(Box::new(claim.clone()), objection),
            None => Task::Provision(Box::new((claim.clone(), claim.volume(class)))),
        })
    }
}
