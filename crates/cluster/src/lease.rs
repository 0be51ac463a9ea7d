//! Leader election on a Lease. No machine's clock is compared with another's: a lease has expired when this process
//! has itself seen it unchanged for its whole duration.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{ApiError, Backoff};

const DURATION_SECONDS: u16 = 15;
/// A leader stops well before anybody else may take over.
pub(crate) const DEADLINE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(3);
const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));

/// For how long one state of a lease has been seen.
#[derive(Default)]
struct Sighting {
    latest: Option<(Option<String>, Instant)>,
    has_seen_one: bool,
}

impl Sighting {
    fn has_expired(&mut self, lease: Option<&Lease>, now: Instant) -> bool {
        let version = lease.and_then(|lease| lease.metadata.resource_version.clone());
        let since = self.latest.take().filter(|(seen, _)| *seen == version).map_or(now, |(_, since)| since);
        self.latest = Some((version, since));
        self.has_seen_one |= lease.is_some();
        let seconds = lease.and_then(|lease| u16::try_from(lease.spec.as_ref()?.lease_duration_seconds?).ok());
        now - since > Duration::from_secs(seconds.unwrap_or(DURATION_SECONDS).into())
    }
}

/// One Lease.
#[derive(Clone)]
pub(crate) struct Election {
    api: Api<Lease>,
    name: String,
}

impl Election {
    pub(crate) fn new(client: Client, namespace: &str, name: &str) -> Self {
        Self { api: Api::namespaced(client, namespace), name: name.into() }
    }

    /// Returns once `holder` has the lease, with the time from which that counts. Meanwhile it calls `standing_by`
    /// whenever it finds that another has.
    pub(crate) async fn win(&self, holder: &str, standing_by: impl Fn()) -> Instant {
        let (mut sighting, mut retry, mut warned) = (Sighting::default(), RETRY, false);
        loop {
            let began = Instant::now();
            match timeout(DEADLINE, self.claim(holder, &mut sighting)).await {
                Ok(Ok(true)) => return began,
                Ok(Ok(false)) => standing_by(),
                Ok(Err(error)) if !std::mem::replace(&mut warned, true) => {
                    tracing::warn!("cannot take lease {} yet: {error}", self.name);
                }
                _ => {}
            }
            sleep(retry.fail()).await;
        }
    }

    /// Renews the lease for as long as `goes_on`, which hears of each renewal. Returns once it cannot be relied on.
    pub(crate) async fn renew(&self, holder: &str, mut renewed: Instant, goes_on: impl Fn(Instant) -> bool) {
        let mut pause = PERIOD;
        loop {
            let attempt = async {
                sleep(pause).await;
                (Instant::now(), self.claim(holder, &mut Sighting::default()).await)
            };
            match timeout_at(renewed + DEADLINE, attempt).await {
                Ok((began, Ok(true))) if goes_on(began) => (renewed, pause) = (began, PERIOD),
                Ok((_, Err(_))) => pause = Duration::from_millis(500),
                Ok((_, Ok(_))) | Err(_) => return,
            }
        }
    }

    /// Returns once nobody has renewed the lease for its duration, while the API server was there to be asked.
    pub(crate) async fn lapse(&self) {
        let mut sighting = Sighting::default();
        loop {
            let asked = Instant::now();
            match timeout(PERIOD, self.api.get_opt(&self.name)).await {
                // After a long pass, the answer is old.
                _ if asked.elapsed() > PERIOD => sighting = Sighting::default(),
                Ok(Ok(lease)) if sighting.has_expired(lease.as_ref(), Instant::now()) => return,
                Ok(Ok(_)) => {}
                _ => sighting = Sighting::default(),
            }
            sleep(PERIOD).await;
        }
    }

    /// Gives the lease up if it is `holder`'s, who must have stopped working.
    pub(crate) async fn resign(&self, holder: &str) -> Result<(), ApiError> {
        let mut lease = self.api.get(&self.name).await?;
        if lease.spec.get_or_insert_default().holder_identity.take_if(|current| current == holder).is_some() {
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    async fn claim(&self, holder: &str, sighting: &mut Sighting) -> Result<bool, ApiError> {
        let live = self.api.get_opt(&self.name).await?;
        let (exists, has_expired) = (live.is_some(), sighting.has_expired(live.as_ref(), Instant::now()));
        // A leader whose lease has been deleted works on until its next renewal, and then creates it again.
        if !exists && sighting.has_seen_one && !has_expired {
            return Ok(false);
        }
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let mut lease = live.unwrap_or(Lease { metadata, spec: None });
        if !take(lease.spec.get_or_insert_default(), holder, has_expired, Timestamp::now()) {
            return Ok(false);
        }
        if exists {
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        } else {
            self.api.create(&PostParams::default(), &lease).await?;
        }
        Ok(true)
    }
}

/// Makes the lease `holder`'s, if it may be.
fn take(lease: &mut LeaseSpec, holder: &str, has_expired: bool, now: Timestamp) -> bool {
    match lease.holder_identity.as_deref().unwrap_or_default() {
        current if current == holder => {}
        current if current.is_empty() || has_expired => {
            lease.holder_identity = Some(holder.into());
            lease.acquire_time = Some(MicroTime(now));
            lease.lease_transitions = Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        _ => return false,
    }
    lease.lease_duration_seconds = Some(DURATION_SECONDS.into());
    lease.renew_time = Some(MicroTime(now));
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_expires_by_our_clock_and_only_while_unchanged() {
        let lease = |version: &str| Lease {
            metadata: ObjectMeta { resource_version: Some(version.into()), ..Default::default() },
            spec: Some(LeaseSpec { renew_time: Some(MicroTime(Timestamp::UNIX_EPOCH)), ..Default::default() }),
        };
        let (mut sighting, start) = (Sighting::default(), Instant::now());
        let seen = [("1", 0), ("1", 14), ("2", 16), ("2", 30), ("2", 32)]
            .map(|(version, at)| sighting.has_expired(Some(&lease(version)), start + Duration::from_secs(at)));
        assert_eq!(seen, [false, false, false, false, true]);
    }

    #[test]
    fn a_held_lease_is_taken_only_once_expired() {
        let (mut lease, now) = (LeaseSpec::default(), Timestamp::UNIX_EPOCH);
        let taken = [("a", false), ("b", false), ("a", false), ("b", true)]
            .map(|(who, expired)| take(&mut lease, who, expired, now));
        assert_eq!(taken, [true, false, true, true]);
        assert_eq!((lease.holder_identity.as_deref(), lease.lease_transitions), (Some("b"), Some(1)));
    }
}
