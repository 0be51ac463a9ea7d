//! Asks a program for its version.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use semver::Version;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

const OUTPUT_LIMIT: u64 = 64 << 10;
const BUSY_PAUSE: Duration = Duration::from_millis(10);

/// How to learn a program's version without contacting a server.
#[derive(Clone, Copy, Debug)]
pub(super) struct Question {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    /// How the line that holds the version begins.
    pub label: &'static str,
}

/// The version of the program at `path` or, as the rest of a sentence, why it gave none.
pub(super) async fn version(question: Question, path: &Path, patience: Duration) -> Result<Version, String> {
    let output = tokio::time::timeout(patience, run(question, path))
        .await
        .map_err(|_| format!("did not print its version within {patience:?}"))?
        .map_err(|cause| format!("cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(format!("failed when asked for its version ({}{})", output.status, excerpt(&output.stderr)));
    }
    parse(question, &String::from_utf8_lossy(&output.stdout))
        .ok_or_else(|| format!("printed no {} version{}", question.name, excerpt(&output.stdout)))
}

async fn run(question: Question, path: &Path) -> io::Result<Output> {
    let mut command = Command::new(path);
    command.args(question.arguments);
    // The user's kubeconfig must not matter, whether it is broken or names a real cluster.
    command.env("KUBECONFIG", "/dev/null");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = spawn(&mut command).await?;
    let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
    let (status, stdout, stderr) = tokio::try_join!(child.wait(), stdout, stderr)?;
    Ok(Output { status, stdout, stderr })
}

pub(super) async fn spawn(command: &mut Command) -> io::Result<Child> {
    loop {
        match command.spawn() {
            // A file just unpacked stays open for writing in any child forked meanwhile, until that child execs.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => tokio::time::sleep(BUSY_PAUSE).await,
            result => return result,
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(OUTPUT_LIMIT).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

fn excerpt(output: &[u8]) -> String {
    match String::from_utf8_lossy(output).trim().lines().next() {
        Some(line) => format!(": {:?}", line.chars().take(200).collect::<String>()),
        None => String::new(),
    }
}

/// Drops suffixes: vendors put build names there, which semver would order as pre-releases.
fn parse(question: Question, output: &str) -> Option<Version> {
    let line = output.lines().find_map(|line| line.strip_prefix(question.label))?;
    line.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::programs::tool::Tool;

    #[test]
    fn reads_what_the_programs_print() {
        for (program, output, expected) in [
            (Tool::Etcd, "etcd Version: 3.4.16\nGo Version: go1.13.15\n", Some("3.4.16")),
            (Tool::KubeApiserver, "Kubernetes v1.34.3+k3s1\n", Some("1.34.3")),
            (Tool::Kubectl, "Client Version: v1.33.4-eks-1\nKustomize Version: v5.7.1\n", Some("1.33.4")),
            (Tool::Kubectl, r#"Client Version: version.Info{Minor:"25", GitVersion:"v1.25.2"}"#, Some("1.25.2")),
            (Tool::Oc, "Client Version: 4.21.0-202603242057.p2.g56a56a3.assembly.stream.el9\n", Some("4.21.0")),
            (Tool::Oc, "Client Version: openshift-clients-4.5.0-202006231303.p0\n", Some("4.5.0")),
            (Tool::Oc, "Client Version: unknown\nKustomize Version: v4.5.4\n", None),
            (Tool::Coredns, "CoreDNS-1.8.4\nlinux/amd64, go1.13.15, \n", Some("1.8.4")),
            (Tool::Helm, "v3.19.0+conda-forge+g5a0d4fe\n", Some("3.19.0")),
            (Tool::Etcd, "something else 3.5.0\n", None),
        ] {
            assert_eq!(
                parse(program.question(), output).map(|version| version.to_string()).as_deref(),
                expected,
                "{output}"
            );
        }
    }
}
