//! The components of a control plane.

mod cloud;
pub(crate) mod etcd;
mod garboard;
mod kubernetes;

use garboard_api::hypershift::ApiEndpoint;

use crate::component::{self, Component};
use crate::credentials::Keyring;
use crate::object::{Object, Place};
use crate::release::Images;
use crate::{Plane, Settings, publishing};

/// What components are made from.
struct Parts<'a> {
    plane: &'a Plane<'a>,
    images: &'a Images,
    ring: &'a Keyring<'a>,
    endpoint: &'a ApiEndpoint,
}

impl Parts<'_> {
    fn replicas(&self, if_highly_available: u8) -> u8 {
        if self.plane.settings.is_highly_available() { if_highly_available } else { 1 }
    }
}

/// Each comes after those that it needs.
pub(crate) fn all(plane: &Plane<'_>, images: &Images, ring: &Keyring<'_>, endpoint: &ApiEndpoint) -> Vec<Component> {
    let parts = &Parts { plane, images, ring, endpoint };
    let etcd = plane.settings.storage.map(|storage| etcd::dedicated(parts, storage));
    let kubernetes =
        [kubernetes::api_server(parts), kubernetes::controller_manager(parts), kubernetes::scheduler(parts)];
    let garboard = [garboard::base(parts), garboard::platform(parts)];
    etcd.into_iter().chain(kubernetes).chain(cloud::controller(parts)).chain(garboard).collect()
}

/// They come before any pod, so that no name is looked up in vain.
pub(crate) fn services(place: Place<'_>, settings: &Settings<'_>) -> Vec<Object> {
    let mut services = vec![publishing::service(place, settings.publishing)];
    services.extend(["base", "platform"].map(|name| component::service(place, name, name, garboard::PORT)));
    if settings.storage.is_some() {
        services.extend(etcd::services(place));
    }
    services
}
