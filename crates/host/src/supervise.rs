//! Keeps one process running: starts it, logs it, probes it, and starts it again.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use crate::log;
use crate::process::{Signal, signal};

const PROBE_WHILE_STARTING: Duration = Duration::from_millis(25);
const PROBE_WHILE_READY: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_secs(5);
/// A process that ran for this long starts again without delay.
const STEADY: Duration = Duration::from_secs(30);
const LAST_WORDS: usize = 3;
const LONGEST_LINE: u64 = 64 << 10;

/// How a supervised process is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    /// Its id, while it runs.
    pub pid: Option<u32>,
    /// Whether its last probe passed.
    pub is_ready: bool,
    /// How often it has ended unasked.
    pub restarts: u32,
    /// How many times in a row it has given up by itself before it was ready.
    pub failed_starts: u32,
    /// How it last ended, and its last words if it gave up by itself.
    pub last_exit: Option<String>,
}

impl State {
    /// Why the process `name` is not ready, unless it is.
    pub fn complaint(&self, name: &str) -> Option<String> {
        (!self.is_ready).then(|| match &self.last_exit {
            Some(exit) => format!("{name} is not ready; it last ended with {exit} (see `garboard logs {name}`)"),
            None => format!("{name} is not ready"),
        })
    }
}

/// A process to keep running.
pub trait Supervised {
    /// Its name in the supervisor's log.
    fn name(&self) -> &str;
    /// Where its output goes.
    fn log(&self) -> PathBuf;
    /// Prepares for a start, and gives the command.
    fn command(&self) -> io::Result<Command>;
    /// Starts the command.
    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }
    /// How long it gets to end by itself.
    fn grace(&self) -> Duration {
        GRACE
    }
    /// Whether it is ready.
    fn probe(&self) -> impl Future<Output = bool>;
    /// Takes note of a change.
    fn report(&self, state: &State);
}

/// Keeps `process` running until `stop`, and then ends it.
pub async fn supervise(process: &impl Supervised, stop: impl Future<Output = ()>) {
    let mut stop = pin!(stop);
    let (mut state, mut short_runs) = (State::default(), 0);
    loop {
        let (started, mut last_words) = (Instant::now(), VecDeque::new());
        let outcome = run(process, &mut state, &mut last_words, stop.as_mut()).await;
        (state.pid, state.is_ready) = (None, false);
        let (gave_up, ending) = match outcome {
            Ok(None) => return process.report(&state),
            Ok(Some(status)) if status.signal().is_some() => (false, status.to_string()),
            Ok(Some(status)) => (true, format!("{status}: {}", Vec::from(last_words).join(" | "))),
            Err(error) => (true, error.to_string()),
        };
        short_runs = if started.elapsed() < STEADY { short_runs + 1 } else { 0 };
        let pause = pause_after(short_runs);
        tracing::warn!("{} ended ({ending}); starting it again in {pause:?}", process.name());
        state.restarts += 1;
        state.failed_starts += u32::from(gave_up);
        state.last_exit = Some(ending);
        process.report(&state);
        if timeout(pause, stop.as_mut()).await.is_ok() {
            return;
        }
    }
}

fn pause_after(short_runs: u32) -> Duration {
    Duration::from_millis(50).saturating_mul(2u32.saturating_pow(short_runs)).min(Duration::from_secs(10))
}

/// One life of the process. Gives its exit status, unless it was stopped.
async fn run(
    process: &impl Supervised,
    state: &mut State,
    last_words: &mut VecDeque<String>,
    stop: Pin<&mut impl Future<Output = ()>>,
) -> io::Result<Option<ExitStatus>> {
    let (sender, output) = pipe::pipe()?;
    let sender = sender.into_blocking_fd()?;
    let mut command = process.command()?;
    let mut child =
        process.spawn(command.stdin(Stdio::null()).stdout(sender.try_clone()?).stderr(sender).kill_on_drop(true))?;
    // The command holds the pipe's writing end, which would keep the output from ever ending.
    drop(command);
    state.pid = child.id();
    process.report(state);
    tracing::info!("started {}, pid {}", process.name(), state.pid.unwrap_or_default());

    let mut copying = pin!(copy(output, log::Writer::new(process.log()), last_words));
    let mut living = pin!(async {
        tokio::select! {
            status = child.wait() => status.map(Some),
            () = keep_probing(process, state) => Ok(None),
            () = stop => end(&mut child, process.grace()).await.map(|()| None),
        }
    });
    tokio::select! {
        () = &mut copying => living.await,
        outcome = &mut living => {
            // A grandchild could hold the pipe open for ever.
            drop(timeout(Duration::from_millis(200), copying).await);
            outcome
        }
    }
}

async fn keep_probing(process: &impl Supervised, state: &mut State) {
    let began = Instant::now();
    loop {
        let is_ready = process.probe().await;
        if is_ready != state.is_ready {
            tracing::info!("{} is {}", process.name(), if is_ready { "ready" } else { "not ready" });
            (state.is_ready, state.failed_starts) = (is_ready, 0);
            process.report(state);
        }
        let while_not_ready = PROBE_WHILE_STARTING.max(began.elapsed() / 200).min(PROBE_WHILE_READY / 4);
        sleep(if is_ready { PROBE_WHILE_READY } else { while_not_ready }).await;
    }
}

async fn end(child: &mut Child, grace: Duration) -> io::Result<()> {
    child.id().map(|pid| signal(pid, Signal::TERM)).transpose()?;
    match timeout(grace, child.wait()).await {
        Ok(status) => status.map(drop),
        Err(_) => child.kill().await,
    }
}

/// Copies output to the log, and keeps its end in memory: on a full disk the log would not have it.
async fn copy(output: pipe::Receiver, mut log: log::Writer, last_words: &mut VecDeque<String>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        drop(log.write_all(&line));
        let text = String::from_utf8_lossy(&line);
        if is_telling(&text) {
            last_words.push_back(text.trim().chars().take(600).collect());
            last_words.drain(..last_words.len().saturating_sub(LAST_WORDS));
        }
        line.clear();
    }
}

/// Leaves out blank lines and the frames of a Go stack trace, which would crowd out the cause above them.
fn is_telling(line: &str) -> bool {
    let is_frame = line.starts_with(['\t', ' '])
        || ["goroutine ", "created by "].iter().any(|start| line.starts_with(start))
        || (line.trim_end().ends_with(')') && line.split('(').next().is_some_and(|call| !call.contains(' ')));
    !is_frame && !line.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use tokio::sync::watch;

    use super::*;

    struct Script {
        text: &'static str,
        folder: tempfile::TempDir,
        state: watch::Sender<State>,
    }

    impl Supervised for Script {
        fn name(&self) -> &str {
            "script"
        }
        fn log(&self) -> PathBuf {
            self.folder.path().join("log")
        }
        fn command(&self) -> io::Result<Command> {
            let mut command = Command::new("sh");
            command.args(["-c", self.text]).current_dir(self.folder.path());
            Ok(command)
        }
        async fn probe(&self) -> bool {
            self.folder.path().join("ready").exists()
        }
        fn report(&self, state: &State) {
            self.state.send_replace(state.clone());
        }
    }

    /// Supervises `text` until its state is as `wanted`; gives the last state and the log.
    async fn supervised(text: &'static str, wanted: fn(&State) -> bool) -> (State, String) {
        let script = Script { text, folder: tempfile::tempdir().unwrap(), state: watch::Sender::default() };
        let mut states = script.state.subscribe();
        let stop = async { drop(states.wait_for(wanted).await) };
        timeout(Duration::from_secs(60), supervise(&script, stop)).await.unwrap();
        (script.state.borrow().clone(), std::fs::read_to_string(script.log()).unwrap())
    }

    #[tokio::test]
    async fn a_process_that_gives_up_is_restarted_and_quoted() {
        let text = r"printf 'panic: no room\n\ngoroutine 1 [running]:\nmain.f(0x1, 0x2)\n\t/f.go:1\n' >&2; exit 3";
        let (state, log) = supervised(text, |state| state.failed_starts == 2).await;
        assert_eq!(state.last_exit.as_deref(), Some("exit status: 3: panic: no room"));
        assert_eq!(log.matches("no room").count(), 2);
    }

    #[tokio::test]
    async fn being_killed_is_no_failed_start_and_stopping_is_graceful() {
        let text = "[ -e once ] || { touch once; kill -9 $$; }; trap 'echo bye; exit' TERM; touch ready; while :; do sleep 0.05; done";
        let (state, log) = supervised(text, |state| state.is_ready).await;
        assert_eq!((state.pid, state.restarts, state.failed_starts, log.as_str()), (None, 1, 0, "bye\n"));
    }

    #[test]
    fn pauses_grow_to_a_limit() {
        assert_eq!([0, 1, 4, 99].map(|runs| pause_after(runs).as_millis()), [50, 100, 800, 10_000]);
    }
}
