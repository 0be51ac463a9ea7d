//! The allocator, and the RangeAllocation that it must stay within.

use std::time::{Duration, Instant};

use garboard_api::security::{self, RangeAllocation};
use garboard_cluster::{ApiError, Client};
use garboard_policy::allocation::{Allocator, Assignment, Bitmap, POOL};
use k8s_openapi::ByteString;
use kube::Api;
use kube::api::PostParams;

const NAME: &str = "scc-uid";
/// The API server gives up on a write after 34 s.
const LONGEST_WRITE: Duration = Duration::from_secs(40);

pub(super) struct Pool {
    api: Api<RangeAllocation>,
    stored: RangeAllocation,
    loaded: Instant,
    pub allocator: Allocator,
}

impl Pool {
    pub(super) async fn load(client: Client) -> Result<Self, ApiError> {
        let api = Api::<RangeAllocation>::all(client);
        let stored = api.get_opt(NAME).await?.unwrap_or_else(|| RangeAllocation::new(NAME, Default::default()));
        let bitmap = stored.spec.data.as_ref().map(|data| Bitmap::from_data(&data.0.0)).unwrap_or_default();
        Ok(Self { api, stored, loaded: Instant::now(), allocator: Allocator::new(bitmap) })
    }

    /// Stores what the allocator wants reserved, by compare-and-swap.
    pub(super) async fn reserve(&mut self) -> Result<(), ApiError> {
        if self.loaded.elapsed() > LONGEST_WRITE {
            self.allocator.outlive_predecessor();
        }
        let Some(bitmap) = self.allocator.reservation() else { return Ok(()) };
        let mut next = self.stored.clone();
        (next.spec.range, next.spec.data) = (Some(POOL.into()), Some(security::Bitmap(ByteString(bitmap.to_data()))));
        let params = PostParams::default();
        self.stored = match next.metadata.resource_version {
            Some(_) => self.api.replace(NAME, &params, &next).await?,
            None => self.api.create(&params, &next).await?,
        };
        self.allocator.reserved(bitmap);
        Ok(())
    }

    pub(super) async fn assign(&mut self, namespace: &str) -> Result<Assignment, ApiError> {
        if self.allocator.assign(namespace) == Assignment::Unreserved {
            self.reserve().await?;
        }
        Ok(self.allocator.assign(namespace))
    }
}
