//! The provisioner of local volumes: a folder for each claim, which every real node sees.
//!
//! A folder gets its name only once its PersistentVolume exists, and loses it before that goes. So a crash at any
//! point leaves no folder that nothing answers for.

mod claim;
mod folders;
mod name;
mod requests;
mod volume;
mod world;

use std::path::PathBuf;
use std::sync::Mutex;

use futures::StreamExt;
use garboard_cluster::Client;
use garboard_cluster::cache::changes;
use garboard_cluster::watch::Config;
use kube::Api;

use self::folders::Folders;
use self::requests::Requests;
use self::world::World;
use crate::queue::{Queue, lock};

/// What a StorageClass names as its provisioner.
pub const PROVISIONER: &str = "garboard.internal/local";

/// Where every real node sees the folder of volumes.
pub const NODE_PATH: &str = "/var/lib/garboard/volumes";

const VOLUMES_AT_ONCE: usize = 16;

/// Provisions and reclaims volumes in `folder`, for ever.
pub async fn run(client: Client, folder: PathBuf) {
    let (world, queue, folders) = (Mutex::new(World::default()), Queue::new(), Folders::new(folder));
    if let Err(error) = folders.sweep().await {
        tracing::warn!("{error}");
    }
    let requests = Requests { client: client.clone(), world: &world, folders };
    let follow = async {
        let mut claims = changes(Api::all(client.clone()), Config::default(), claim::see);
        let mut classes = changes(Api::all(client.clone()), Config::default(), claim::see_class);
        let mut volumes = changes(Api::all(client.clone()), Config::default(), volume::see);
        loop {
            let touched = tokio::select! {
                Some(change) = claims.next() => lock(&world).see_claims(change),
                Some(change) = classes.next() => lock(&world).see_classes(change),
                Some(change) = volumes.next() => lock(&world).see_volumes(change),
                else => break,
            };
            touched.into_iter().for_each(|name| queue.add(name));
        }
    };
    tokio::join!(follow, queue.serve("look after volume", VOLUMES_AT_ONCE, |name| requests.tend(name)));
}
