//! `garboard logs`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use garboard_host::log::Reader;

use crate::place::Which;
use crate::{BadInput, output};

#[derive(Args)]
pub struct Logs {
    /// A process as `status` names it, such as `base` or `node-1/kubelet`; or `audit` for the API server's audit log.
    process: String,
    #[command(flatten)]
    which: Which,
    /// Go on printing as the log grows.
    #[arg(short, long)]
    follow: bool,
    /// Begin with the last N lines only.
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
}

impl Logs {
    pub async fn run(self) -> Result<()> {
        let folder = self.which.folder()?;
        let logs = folder.logs()?;
        if !logs.contains(&self.process) {
            return Err(
                BadInput(format!("there is no log of {}; name one of {}", self.process, logs.join(", "))).into()
            );
        }
        let mut reader = Reader::new(folder.log(&self.process));
        output::raw(last_lines(&reader.read_on()?, self.tail.unwrap_or(usize::MAX)))?;
        while self.follow && folder.path().exists() {
            tokio::time::sleep(Duration::from_millis(200)).await;
            output::raw(&reader.read_on()?)?;
        }
        Ok(())
    }
}

fn last_lines(log: &[u8], count: usize) -> &[u8] {
    let length: usize = log.split_inclusive(|byte| *byte == b'\n').rev().take(count).map(<[u8]>::len).sum();
    &log[log.len() - length..]
}
