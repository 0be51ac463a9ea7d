//! Asks each place in turn, and again those whose fault may pass.

use std::time::Duration;

use crate::registry::{self, Repository};

/// Between rounds. They are short, so that a registry that is down is reported at once.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(300), Duration::from_millis(900)];

/// The first answer, whose place moves to the front; or else what each place said last.
pub(super) async fn ask<T, F: Future<Output = Result<T, registry::Error>>>(
    places: &mut [Repository],
    request: impl Fn(Repository) -> F,
) -> Result<T, Vec<(Repository, registry::Error)>> {
    let mut faults: Vec<Option<registry::Error>> = places.iter().map(|_| None).collect();
    let mut pauses = PAUSES.into_iter();
    loop {
        for (index, fault) in faults.iter_mut().enumerate() {
            if fault.as_ref().is_none_or(registry::Error::is_transient) {
                match request(places[index].clone()).await {
                    Ok(answer) => {
                        places[..=index].rotate_right(1);
                        return Ok(answer);
                    }
                    Err(error) => *fault = Some(error),
                }
            }
        }
        match pauses.next().filter(|_| faults.iter().flatten().any(registry::Error::is_transient)) {
            Some(pause) => tokio::time::sleep(pause).await,
            None => return Err(places.iter().cloned().zip(faults.into_iter().flatten()).collect()),
        }
    }
}
