//! The pass over Services.

use std::collections::BTreeSet;

use garboard_machines::cloud::Balancer;
use garboard_machines::cloud::service::{Service, Step};
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::PatchParams;

use super::{Controller, Error, against};
use crate::events::reference;
use crate::queue::unless_overtaken;

impl Controller {
    pub(super) async fn tend_balancers(&self) -> Result<(), Error> {
        let mut balancers = self.cloud.balancers().await?.load_balancers;
        let work: Vec<_> = {
            let world = self.cache.read();
            let instances = |service: &Service| service.instances(world.nodes.values(), world.slices.values());
            world.services.values().map(|it| (it.clone(), balancers.remove(&it.uid), instances(it))).collect()
        };
        let mut outcome = Ok(());
        // Somebody has removed the finalizer of these.
        for orphan in balancers.keys() {
            outcome = outcome.and(self.cloud.release(orphan).await);
        }
        for (service, balancer, instances) in work {
            outcome = outcome.and(self.tend_service(service, balancer, &instances).await);
        }
        outcome
    }

    /// Takes steps up to the first write to the Service, which brings it up again.
    async fn tend_service(
        &self,
        mut service: Service,
        mut balancer: Option<Balancer>,
        instances: &BTreeSet<String>,
    ) -> Result<(), Error> {
        let Service { namespace, name, uid, version, .. } = &service.clone();
        let (api, params) = (Api::<core::Service>::namespaced(self.client.clone(), namespace), PatchParams::default());
        let warn =
            |cause| self.events.warn(reference("Service", Some(namespace), name, uid), "SyncLoadBalancerFailed", cause);
        let written = loop {
            match service.next(balancer.as_ref(), instances) {
                None => return Ok(()),
                Some(Step::Warn(cause)) => return Ok(warn(cause).await?),
                Some(Step::Patch(patch)) => break api.patch(name, &params, &against(version, patch)).await,
                Some(Step::PatchStatus(patch)) => {
                    break api.patch_status(name, &params, &against(version, patch)).await;
                }
                Some(Step::Release) => {
                    self.cloud.release(uid).await?;
                    tracing::info!("released the load balancer of {namespace}/{name}");
                    balancer = None;
                }
                Some(Step::Ensure(wish)) => match self.cloud.ensure(uid, &wish).await? {
                    Ok(made) => {
                        tracing::info!("{namespace}/{name} is at {}, on {} nodes", made.address, made.instances.len());
                        balancer = Some(made);
                    }
                    Err(cause) => {
                        service.take_refusal(&cause, balancer.as_ref());
                        warn(cause).await?;
                    }
                },
            }
        };
        Ok(unless_overtaken(written)?)
    }
}
