//! `garboard env`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::output::{Output, shell_word};
use crate::place::Which;

#[derive(Args)]
pub struct Env {
    #[command(flatten)]
    which: Which,
    /// Act as the ordinary user `developer`, not as the administrator.
    #[arg(long)]
    developer: bool,
    #[command(flatten)]
    output: Output,
}

impl Env {
    pub fn run(self) -> Result<()> {
        let folder = self.which.folder()?;
        folder.record()?;
        let kubeconfig = if self.developer { folder.developer_kubeconfig() } else { folder.kubeconfig() };
        let [kubeconfig, bin] = [kubeconfig, folder.bin()].map(|path| path.to_string_lossy().into_owned());
        let path = format!("{bin}:{}", std::env::var("PATH").unwrap_or_default());
        self.output.print(&json!({ "KUBECONFIG": kubeconfig, "PATH": path }), |_| {
            format!("export KUBECONFIG={}\nexport PATH={}:\"$PATH\"\n", shell_word(&kubeconfig), shell_word(&bin))
        })
    }
}
