//! Fetches a package and verifies it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use reqwest::{Client, StatusCode, Url};

use super::catalog::{Checksum, Package};
use super::error::Failure;
use super::limits::Limits;
use super::{Error, Progress, blocking, checksum};
use crate::registry::Trust;
use crate::web::{self, root_cause, without_credentials};

/// Bytes gathered for each trip to a blocking thread.
const BATCH: usize = 1 << 20;

/// Leaves the package's file at `destination`, with the right checksum if this succeeds.
pub(super) async fn fetch(
    package: &Package,
    destination: &Path,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<(), Failure> {
    let folder = package.folder.clone();
    let client = blocking(move || web::client(&folder, limits.connect, limits.stall, &Trust::default()))
        .await?
        .map_err(Failure::Unavailable)?;
    let transfer =
        |file: &str, limit| Transfer { client: &client, url: format!("{}/{file}", package.folder), destination, limit };

    let expected = match &package.checksum {
        Checksum::Pinned(digest) => digest.clone(),
        Checksum::Published(list) => {
            transfer(list, limits.checksum_list_bytes).run(limits, None).await?;
            let path = destination.to_owned();
            let text = blocking(move || fs::read(path)).await?.map_err(Error::writing(destination))?;
            checksum::find(&String::from_utf8_lossy(&text), &package.file)
                .ok_or_else(|| rejected(package, format!("{list} gives no SHA-256 for it")))?
        }
    };

    transfer(&package.file, limits.download_bytes).run(limits, Some(Label { name: &package.label, progress })).await?;
    let path = destination.to_owned();
    let actual = blocking(move || checksum::of_file(&path)).await?.map_err(Error::writing(destination))?;
    if actual != expected {
        return Err(rejected(package, format!("its SHA-256 is {actual}, but should be {expected}")).into());
    }
    Ok(())
}

pub(super) fn rejected(package: &Package, problem: String) -> Error {
    Error::BadDownload { url: without_credentials(&format!("{}/{}", package.folder, package.file)), problem }
}

struct Transfer<'a> {
    client: &'a Client,
    url: String,
    destination: &'a Path,
    limit: u64,
}

/// Why one attempt failed.
enum Setback {
    Transient(String),
    Lasting(String),
    Fatal(Error),
}

impl Transfer<'_> {
    async fn run(self, limits: Limits, label: Option<Label<'_>>) -> Result<(), Failure> {
        let mut retries = 0;
        loop {
            match self.attempt(label).await {
                Ok(()) => return Ok(()),
                Err(Setback::Transient(_)) if retries < limits.retries => retries += 1,
                Err(Setback::Transient(why) | Setback::Lasting(why)) => return Err(Failure::Unavailable(why)),
                Err(Setback::Fatal(error)) => return Err(error.into()),
            }
            tokio::time::sleep(limits.retry_pause).await;
        }
    }

    async fn attempt(&self, label: Option<Label<'_>>) -> Result<(), Setback> {
        let mut response = self.client.get(&self.url).send().await.map_err(|error| self.broken(error))?;
        if response.status() != StatusCode::OK {
            return Err(self.refused(response.status()));
        }
        self.check_size(response.content_length().unwrap_or(0))?;
        let bar = label.map(|label| Bar::start(label, response.content_length()));

        let path = self.destination.to_owned();
        let mut file = blocking(move || File::create(path)).await?.map_err(Error::writing(self.destination))?;
        let (mut batch, mut received) = (Vec::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            received += chunk.len() as u64;
            self.check_size(received)?;
            batch.extend_from_slice(&chunk);
            if batch.len() >= BATCH {
                file = self.append(file, std::mem::take(&mut batch)).await?;
            }
            if let Some(bar) = &bar {
                bar.advance(chunk.len() as u64);
            }
        }
        self.append(file, batch).await?;
        Ok(())
    }

    async fn append(&self, mut file: File, bytes: Vec<u8>) -> Result<File, Error> {
        blocking(move || file.write_all(&bytes).map(|()| file)).await?.map_err(Error::writing(self.destination))
    }

    fn broken(&self, error: reqwest::Error) -> Setback {
        let (url, error) = (without_credentials(&self.url), error.without_url());
        // Naming only the host lets one line speak for all of its files.
        let host = Url::parse(&url).map_or_else(|_| url.clone(), |url| url.origin().ascii_serialization());
        match (error.is_connect(), error.is_timeout()) {
            // A firewall that drops packets would make every retry wait just as long.
            (true, true) => Setback::Lasting(format!("cannot reach {host}: timed out")),
            (true, false) => Setback::Transient(format!("cannot reach {host}: {}", root_cause(&error))),
            (false, true) => Setback::Transient(format!("{url}: the server stopped sending")),
            _ if error.is_redirect() => Setback::Lasting(format!("{url}: {}", root_cause(&error))),
            _ => Setback::Transient(format!("{url}: {}", root_cause(&error))),
        }
    }

    fn refused(&self, status: StatusCode) -> Setback {
        let why = format!("{}: the server answered {status}", without_credentials(&self.url));
        let busy = matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        if busy || status.is_server_error() { Setback::Transient(why) } else { Setback::Lasting(why) }
    }

    fn check_size(&self, bytes: u64) -> Result<(), Error> {
        if bytes <= self.limit {
            return Ok(());
        }
        let problem = format!("it is larger than the limit of {} bytes", self.limit);
        Err(Error::BadDownload { url: without_credentials(&self.url), problem })
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub name: &'a str,
    pub progress: &'a dyn Progress,
}

/// Finishes when dropped, so that no failure leaves a bar on the screen.
pub(crate) struct Bar<'a>(Label<'a>);

impl<'a> Bar<'a> {
    pub fn start(label: Label<'a>, total_bytes: Option<u64>) -> Self {
        label.progress.start(label.name, total_bytes);
        Self(label)
    }

    pub fn advance(&self, bytes: u64) {
        self.0.progress.advance(self.0.name, bytes);
    }
}

impl Drop for Bar<'_> {
    fn drop(&mut self) {
        self.0.progress.finish(self.0.name);
    }
}
