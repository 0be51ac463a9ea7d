//! Follows one Machine API as it comes and goes.
//!
//! It watches the kind's own CRD, so a group that has only other kinds counts as absent.

use futures::{StreamExt, stream};
use garboard_cluster::Client;
use garboard_cluster::cache::{Change, changes};
use garboard_cluster::watch::Config;
use garboard_machines::certificates::{Availability, Fact, Machine, MachineApi};
use kube::Api;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

use super::Desk;
use super::sources::{named, only};

/// Keeps the docket told, for ever.
pub(super) async fn follow(client: &Client, api: MachineApi, desk: &Desk) {
    let all = |group: &str, version: &str, kind: &str| {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Api::<DynamicObject>::all_with(client.clone(), &resource)
    };
    let learn = |fact| desk.tell(|docket| docket.learn(fact));
    // With its UID, because a CRD may be replaced between two lists.
    let served = |crd: DynamicObject| Some((crd.metadata.uid, MachineApi::version_to_read(&crd.data)?));
    let slim = |it: DynamicObject| Some(Machine::read(it.metadata.creation_timestamp?.0, &it.data["status"]));
    let name = format!("machines.{}", api.group());
    let mut crds = changes(all("apiextensions.k8s.io", "v1", "CustomResourceDefinition"), named(&name), served);
    let (mut current, mut machines) = (None, stream::pending().boxed_local());
    loop {
        tokio::select! {
            Some(change) = crds.next() => {
                let served = only(change);
                if current.replace(served.clone()).as_ref() == Some(&served) {
                    continue;
                }
                learn(Fact::Machines(api, if served.is_some() { Availability::Unsynced } else { Availability::Absent }));
                machines = match served {
                    Some((_, version)) => changes(all(api.group(), &version, "Machine"), Config::default(), slim).boxed_local(),
                    None => stream::pending().boxed_local(),
                };
            }
            Some(change) = machines.next() => learn(match change {
                Change::One(id, machine) => Fact::Machine(api, id, machine),
                Change::All(all) => Fact::Machines(api, Availability::Ready(all)),
            }),
        }
    }
}
