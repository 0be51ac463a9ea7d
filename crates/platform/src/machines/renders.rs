//! Each pool's render, made again only when its inputs have changed and come to rest.

use std::collections::BTreeMap;
use std::time::Duration;

use garboard_api::machine_config::MachineConfigPool;
use garboard_machines::pools::{Render, Stored};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use tokio::time::Instant;

/// Configs that are applied together must make one rollout. A render waits for so long a lull, but at most `BATCH`.
const LULL: Duration = Duration::from_secs(1);
const BATCH: Duration = Duration::from_secs(5);
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

#[derive(PartialEq)]
struct Inputs {
    versions: Vec<Option<String>>,
    selectors: Vec<(String, Option<LabelSelector>)>,
}

#[derive(Default)]
pub(super) struct Renders {
    inputs: Option<Inputs>,
    /// Empty while a batch is open.
    by_pool: BTreeMap<String, Result<Render, String>>,
    batch_began: Option<Instant>,
    due: Option<Instant>,
}

impl Renders {
    pub(super) fn of(
        &mut self,
        pools: &[MachineConfigPool],
        configs: &BTreeMap<String, Stored>,
        now: Instant,
    ) -> &BTreeMap<String, Result<Render, String>> {
        let inputs = Inputs {
            versions: configs.values().filter_map(Stored::source).map(ResourceExt::resource_version).collect(),
            selectors: pools.iter().map(|pool| (pool.name_any(), pool.spec.machine_config_selector.clone())).collect(),
        };
        match self.inputs.replace(inputs) {
            None => self.due = Some(now),
            former if former == self.inputs => {}
            _ => {
                self.by_pool.clear();
                self.due = Some((now + LULL).min(*self.batch_began.get_or_insert(now) + BATCH));
            }
        }
        if self.due.take_if(|due| *due <= now).is_some() {
            self.by_pool = pools.iter().map(|pool| (pool.name_any(), Render::of(pool, configs))).collect();
            self.batch_began = None;
        }
        &self.by_pool
    }

    /// When [`Self::of`] gives something else for the same inputs.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// A render that the API server does not take counts as failed for a while.
    pub(super) fn refused(&mut self, pool: String, cause: String) {
        self.by_pool.insert(pool, Err(cause));
        self.due.get_or_insert_with(|| Instant::now() + AFTER_REFUSAL);
    }
}

#[cfg(test)]
mod tests {
    use garboard_machines::pools::conventional;

    use super::*;

    #[test]
    fn changes_are_batched_until_a_lull_but_not_for_ever() {
        let (mut renders, began) = (Renders::default(), Instant::now());
        let mut is_rendered = |pool: &str, tenths: u32| {
            !renders.of(&[conventional(pool)], &BTreeMap::new(), began + LULL * tenths / 10).is_empty()
        };
        assert!(is_rendered("a", 0) && !is_rendered("b", 1) && !is_rendered("b", 10) && is_rendered("b", 11));
        let ceaseless = (20..=70).step_by(5).filter(|tenths| is_rendered(&tenths.to_string(), *tenths));
        assert_eq!(Vec::from_iter(ceaseless), [70]);
    }
}
