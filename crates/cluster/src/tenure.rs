//! Renews a lease on a thread of its own.
//!
//! A process has one thread for all its work. If that renewed the lease too, a long pass would lose it, the next term
//! would begin with the same pass, and no term would ever get further.

use std::io;
use std::thread::JoinHandle;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::lease::DEADLINE;

/// Work that has let so many renewals go by unheard, a minute's worth, is stuck, and another replica should lead.
const MOST_UNHEARD: usize = 20;

/// Through which the work's thread hears of each renewal.
pub(crate) struct Renewals(mpsc::Sender<Instant>);

impl Renewals {
    /// Returns whether to go on renewing.
    pub(crate) fn tell(&self, renewed: Instant) -> bool {
        self.0.try_send(renewed).is_ok()
    }
}

/// Dropping it ends the thread, so that no renewal follows a resignation.
struct Tenure {
    renewals: mpsc::Receiver<Instant>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Tenure {
    fn end(&mut self) -> io::Result<()> {
        self.renewals.close();
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        drop(self.end());
    }
}

/// Runs `renew` apart, and returns once that has ended or the latest renewal is too old to rely on.
pub(crate) async fn hold(won: Instant, renew: impl AsyncFnOnce(&Renewals) + Send + 'static) -> io::Result<()> {
    let (sender, renewals) = mpsc::channel(MOST_UNHEARD);
    // It is made over there, since it must not be dropped in here.
    let thread = std::thread::Builder::new().name("lease".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let renewals = Renewals(sender);
        runtime.block_on(async {
            tokio::select! {
                () = renewals.0.closed() => {}
                () = renew(&renewals) => {}
            }
        });
        // A lookup of the server's name may still be under way.
        runtime.shutdown_background();
        Ok(())
    })?;
    let (mut tenure, mut renewed) = (Tenure { renewals, thread: Some(thread) }, won);
    while let Ok(Some(latest)) = timeout_at(renewed + DEADLINE, tenure.renewals.recv()).await {
        renewed = latest;
        if tenure.renewals.is_empty() && renewed.elapsed() >= DEADLINE {
            break;
        }
    }
    tenure.end()
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::Duration;

    use futures::poll;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn work_that_blocks_its_thread_keeps_the_lease_and_nothing_is_renewed_once_it_is_dropped() {
        let ((blocking, is_blocked), (done, is_done)) = (channel(), channel());
        let mut held = Box::pin(hold(Instant::now(), async move |renewals| {
            is_blocked.recv().unwrap();
            assert!([Instant::now() - DEADLINE, Instant::now()].into_iter().all(|at| renewals.tell(at)));
            done.send(()).unwrap();
            pending().await
        }));
        assert!(poll!(&mut held).is_pending());
        blocking.send(()).unwrap();
        is_done.recv_timeout(PATIENCE).unwrap();
        assert!(poll!(&mut held).is_pending());
        drop(held);
        assert_eq!(is_done.recv_timeout(Duration::ZERO), Err(RecvTimeoutError::Disconnected));
    }

    #[tokio::test]
    async fn stuck_work_loses_it_and_so_does_a_process_that_was_paused() {
        for is_stuck in [true, false] {
            let ((blocking, is_blocked), (done, is_done)) = (channel(), channel());
            let mut held = Box::pin(hold(Instant::now(), async move |renewals| {
                is_blocked.recv().unwrap();
                let (at, most) = if is_stuck { (Instant::now(), 100) } else { (Instant::now() - DEADLINE, 1) };
                done.send((0..most).take_while(|_| renewals.tell(at)).count()).unwrap();
                if !is_stuck {
                    pending().await
                }
            }));
            assert!(poll!(&mut held).is_pending());
            blocking.send(()).unwrap();
            assert_eq!(is_done.recv_timeout(PATIENCE), Ok(if is_stuck { MOST_UNHEARD } else { 1 }));
            match is_stuck {
                true => held.await.unwrap(),
                false => assert!(poll!(&mut held).is_ready()),
            }
        }
    }
}
