//! Slow work that is done beside a controller's passes, so that no server can hold up a repair.

use std::sync::Arc;
use std::time::Duration;

use garboard_cluster::Backoff;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

const RETRY: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

type Outcome<T, E> = Option<Arc<Result<T, E>>>;

/// One question at a time, asked again until it is answered.
pub(crate) struct Errand<Q, T, E> {
    /// Told of every outcome.
    news: Arc<Notify>,
    /// How long an answer is good for, if not for ever.
    life: Option<Duration>,
    running: Option<Running<Q, T, E>>,
}

struct Running<Q, T, E> {
    question: Q,
    outcome: watch::Receiver<Outcome<T, E>>,
    hurry: Arc<Notify>,
    _task: JoinSet<()>,
}

impl<Q: PartialEq + Clone + Send + 'static, T: Send + Sync + 'static, E: Send + Sync + 'static> Errand<Q, T, E> {
    pub fn new(news: &Arc<Notify>, life: Option<Duration>) -> Self {
        Self { news: news.clone(), life, running: None }
    }

    /// The latest outcome for `question`, if there is one yet. Work on any other question ends.
    pub fn ask<F>(&mut self, question: Q, attempt: impl Fn(Q) -> F + Send + 'static) -> Outcome<T, E>
    where
        F: Future<Output = Result<T, E>> + Send,
    {
        if let Some(running) = self.running.as_ref().filter(|running| running.question == question) {
            return running.outcome.borrow().clone();
        }
        let ((sender, outcome), hurry, mut task) = (watch::channel(None), Arc::new(Notify::new()), JoinSet::new());
        let (asked, news, hurried, life) = (question.clone(), self.news.clone(), hurry.clone(), self.life);
        task.spawn(async move {
            let mut retry = RETRY;
            loop {
                let outcome = attempt(asked.clone()).await;
                let pause = if outcome.is_ok() { life.inspect(|_| retry.reset()) } else { Some(retry.fail()) };
                sender.send_replace(Some(Arc::new(outcome)));
                news.notify_one();
                let Some(pause) = pause else { return };
                drop(tokio::time::timeout(pause, hurried.notified()).await);
            }
        });
        self.running = Some(Running { question, outcome, hurry, _task: task });
        None
    }

    /// Ends the pause before the next attempt.
    pub fn hurry(&self) {
        self.running.iter().for_each(|running| running.hurry.notify_one());
    }

    pub fn cancel(&mut self) {
        self.running = None;
    }
}
