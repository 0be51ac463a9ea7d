//! HAProxy as a process in the hub's network: its files, its reloads, and its own verdict on certificates.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::files;
use garboard_host::process::{self, Signal};
use garboard_host::supervise::{State, Supervised};
use garboard_routes::haproxy::{self, CONFIG, Files, GENERATION, GENERATION_PORT, Settings};
use garboard_routes::{Entry, Rejection, endpoints};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use super::{Hub, NAME, Shared, change};

/// A signal that comes while HAProxy is still settling after its last reload is lost.
const REMINDER: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Haproxy<'a> {
    pub program: PathBuf,
    pub hub: &'a Hub,
    pub shared: Shared<'a>,
}

/// Makes `folder`, which holds `former`, hold `wanted`.
fn write(folder: &Path, former: &Files, wanted: &Files) -> io::Result<()> {
    files::create_folder(folder).map_err(io::Error::other)?;
    let mut changed = wanted.iter().filter(|(name, content)| former.get(*name) != Some(content));
    changed
        .try_for_each(|(name, content)| files::write(&folder.join(name), content.as_bytes()))
        .map_err(io::Error::other)?;
    let mut gone = former.keys().filter(|name| !wanted.contains_key(*name));
    gone.try_for_each(|name| files::remove(&folder.join(name))).map_err(io::Error::other)
}

impl Haproxy<'_> {
    pub fn folder(&self) -> PathBuf {
        self.shared.layout.folder.run(NAME)
    }

    /// Writes what HAProxy is to load next.
    pub fn prepare(&self, former: &Files, wanted: &Files, generation: u64) -> io::Result<()> {
        write(&self.folder(), former, wanted)?;
        write(&self.folder(), &Files::new(), &[(GENERATION.into(), generation.to_string())].into())
    }

    /// Returns once new connections are served by `generation`. The old process finishes those that it has.
    pub async fn load(&self, generation: u64) -> io::Result<()> {
        let (began, mut signalled) = (Instant::now(), None::<Instant>);
        while began.elapsed() < PATIENCE {
            let pid = self.shared.snapshot.borrow().router.as_ref().and_then(|router| router.process.pid);
            match (self.generation().await, pid) {
                (Some(serving), _) if serving == generation => return Ok(()),
                // Before it serves, the signal would end it.
                (Some(_), Some(pid)) if signalled.is_none_or(|time| time.elapsed() > REMINDER) => {
                    process::signal(pid, Signal::USR2)?;
                    signalled = Some(Instant::now());
                }
                _ => {}
            }
            sleep(Duration::from_millis(10) + began.elapsed() / 50).await;
        }
        Err(io::Error::other("HAProxy has not loaded its configuration; see `garboard logs router`"))
    }

    async fn generation(&self) -> Option<u64> {
        let ask = async {
            let address = SocketAddrV4::new(self.hub.addressing.router(), GENERATION_PORT);
            let (mut stream, mut answer) = (self.hub.socket()?.connect(address.into()).await?, String::new());
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
            stream.read_to_string(&mut answer).await.map(|_| answer)
        };
        timeout(Duration::from_secs(2), ask).await.ok()?.ok()?.rsplit('\n').next()?.parse().ok()
    }

    /// One certificate that HAProxy refuses would stop every later reload. So new ones are tried apart, all at once,
    /// and in halves if that fails. Gives a verdict for each [doubt](Entry::doubt).
    pub async fn vet(
        &self,
        settings: &Settings,
        doubtful: &[&Entry],
    ) -> io::Result<BTreeMap<String, Option<Rejection>>> {
        let (mut verdicts, mut batches) = (BTreeMap::new(), vec![doubtful]);
        while let Some(batch) = batches.pop() {
            let rejection = match (self.objection(settings, batch).await?, batch) {
                (None, _) => None,
                (Some(cause), [_]) => {
                    Some(Rejection::invalid(format!("HAProxy refuses its certificates or headers: {cause}")))
                }
                (Some(cause), []) => return Err(io::Error::other(format!("HAProxy 2.6 or later is needed: {cause}"))),
                (Some(_), _) => {
                    batches.extend(<[_; 2]>::from(batch.split_at(batch.len() / 2)));
                    continue;
                }
            };
            verdicts.extend(batch.iter().filter_map(|entry| Some((entry.doubt.clone()?, rejection.clone()))));
        }
        Ok(verdicts)
    }

    async fn objection(&self, settings: &Settings, entries: &[&Entry]) -> io::Result<Option<String>> {
        let (folder, entries) =
            (self.folder().join("trial"), Vec::from_iter(entries.iter().enumerate().map(|(at, it)| it.apart(at))));
        let mut wanted = haproxy::files(settings, &Vec::from_iter(&entries), endpoints::stand_in);
        wanted.insert(GENERATION.into(), "0".into());
        write(&folder, &Files::new(), &wanted)?;
        let output = Command::new(&self.program)
            .args(["-c", "-f", CONFIG])
            .current_dir(&folder)
            .kill_on_drop(true)
            .output()
            .await?;
        files::remove(&folder).map_err(io::Error::other)?;
        let said = String::from_utf8_lossy(&output.stderr);
        let alert = said.lines().find(|line| line.contains("[ALERT]")).and_then(|line| line.rsplit(" : ").next());
        Ok((!output.status.success()).then(|| alert.unwrap_or("it gives no cause").chars().take(200).collect()))
    }
}

impl Supervised for Haproxy<'_> {
    fn name(&self) -> &str {
        NAME
    }

    fn log(&self) -> PathBuf {
        self.shared.layout.folder.log(NAME)
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = crate::daemon::tied_command(&self.shared.layout.folder, &self.program);
        command.args(["-W", "-db", "-f", CONFIG]).current_dir(self.folder()).env_clear();
        Ok(command)
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.hub.network.enter(|| command.spawn())
    }

    async fn probe(&self) -> bool {
        self.generation().await.is_some()
    }

    fn report(&self, state: &State) {
        change(self.shared, |router| router.process = state.clone());
    }
}
