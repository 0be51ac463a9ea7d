//! Frees the room held for requests that came to nothing, such as those that a later admission step refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use garboard_cluster::{ApiError, Client};
use garboard_policy::quota::Reservation;
use jiff::Timestamp;
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use tokio::time::{Instant, sleep, timeout};

use super::tally::Tally;
use super::{ask, discovery, lock, version_of};

/// The API server gives up on a write after 34 s.
const LIFETIME: Duration = Duration::from_secs(40);
const PERIOD: Duration = Duration::from_secs(1);
/// The longest that the lookups of one sweep may take.
const SWEEP: Duration = Duration::from_secs(8);
const PARALLEL: usize = 16;

/// Runs for ever. No clock is compared with another's: a reservation's age counts from when this leader first saw it.
pub(super) async fn sweep(tally: Arc<Tally>) {
    // By request, when to ask what became of it.
    let mut due = BTreeMap::<String, Instant>::new();
    loop {
        sleep(PERIOD).await;
        let (now, held) = (Instant::now(), held(&tally));
        due =
            held.keys().map(|request| (request.clone(), due.get(request).copied().unwrap_or(now + LIFETIME))).collect();
        {
            let mut census = lock(&tally.census);
            census.expired.retain(|request| held.contains_key(request));
            // Forgetting a deletion too soon only leaves its reservation to expire.
            census.deleted.retain(|_, at| Timestamp::now().duration_since(*at).unsigned_abs() < LIFETIME);
        }
        let mut overdue: Vec<_> = held.into_values().filter(|it| due.get(&it.request) <= Some(&now)).collect();
        // Those whose lookup hangs go to the back.
        overdue.sort_by_key(|reservation| due.get(&reservation.request).copied());
        let lookups = stream::iter(overdue).for_each_concurrent(PARALLEL, |reservation| {
            due.insert(reservation.request.clone(), now + PERIOD);
            expire(&tally, reservation)
        });
        drop(timeout(SWEEP, lookups).await);
    }
}

/// By request. One request's reservations in several quotas share their fate.
fn held(tally: &Tally) -> BTreeMap<String, Reservation> {
    let cache = tally.quotas.cache.read();
    let reservations = cache.all().flat_map(|quota| &quota.ledger.reservations);
    reservations.map(|reservation| (reservation.request.clone(), reservation.clone())).collect()
}

/// If the API server does hold the outcome, the reservation stays until the census shows it too.
async fn expire(tally: &Tally, reservation: Reservation) {
    match has_outcome(&tally.quotas.client, &reservation).await {
        Ok(true) => {}
        Ok(false) => {
            lock(&tally.census).expired.insert(reservation.request.clone());
            tally.wake_for(&reservation.namespace, |quota, _| {
                quota.ledger.reservations.iter().any(|held| held.request == reservation.request)
            });
        }
        Err(error) => tracing::debug!("cannot look for {} {}: {error}", reservation.kind, reservation.name),
    }
}

async fn has_outcome(client: &Client, reservation: &Reservation) -> Result<bool, ApiError> {
    let Some(resource) = discovery::find(client, &reservation.kind).await? else { return Ok(false) };
    // A list of one name is as consistent as a get, and needs no right that counting does not.
    let name = reservation.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &reservation.namespace, &resource);
    let found = ask(api.list_metadata(&named)).await?;
    Ok(found
        .iter()
        .any(|it| reservation.is_decided_by(it.metadata.uid.as_deref().unwrap_or_default(), version_of(&it.metadata))))
}
