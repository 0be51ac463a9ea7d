//! Asks a program for its version.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use semver::Version;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::Program;

const OUTPUT_LIMIT: u64 = 64 << 10;
const BUSY_PAUSE: Duration = Duration::from_millis(10);

/// The version of the program at `path` or, as the rest of a sentence, why it gave none.
pub(super) async fn version(program: Program, path: &Path, patience: Duration) -> Result<Version, String> {
    let output = tokio::time::timeout(patience, run(program, path))
        .await
        .map_err(|_| format!("did not print its version within {patience:?}"))?
        .map_err(|cause| format!("cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(format!("failed when asked for its version ({}{})", output.status, excerpt(&output.stderr)));
    }
    parse(program, &String::from_utf8_lossy(&output.stdout))
        .ok_or_else(|| format!("printed no {program} version{}", excerpt(&output.stdout)))
}

async fn run(program: Program, path: &Path) -> io::Result<Output> {
    let mut command = Command::new(path);
    command.args(program.family().version_arguments());
    // The user's kubeconfig must not matter, whether it is broken or names a real cluster.
    command.env("KUBECONFIG", "/dev/null");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = spawn(&mut command).await?;
    let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
    let (status, stdout, stderr) = tokio::try_join!(child.wait(), stdout, stderr)?;
    Ok(Output { status, stdout, stderr })
}

async fn spawn(command: &mut Command) -> io::Result<Child> {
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
fn parse(program: Program, output: &str) -> Option<Version> {
    let line = output.lines().find_map(|line| line.strip_prefix(program.family().version_label()))?;
    line.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_the_programs_print() {
        for (program, output, expected) in [
            (Program::Etcd, "etcd Version: 3.4.16\nGo Version: go1.13.15\n", Some("3.4.16")),
            (Program::KubeApiserver, "Kubernetes v1.34.3+k3s1\n", Some("1.34.3")),
            (Program::Kubectl, "Client Version: v1.33.4-eks-1\nKustomize Version: v5.7.1\n", Some("1.33.4")),
            (Program::Kubectl, r#"Client Version: version.Info{Minor:"25", GitVersion:"v1.25.2"}"#, Some("1.25.2")),
            (Program::Oc, "Client Version: 4.21.0-202603242057.p2.g56a56a3.assembly.stream.el9\n", Some("4.21.0")),
            (Program::Oc, "Client Version: openshift-clients-4.5.0-202006231303.p0\n", Some("4.5.0")),
            (Program::Oc, "Client Version: unknown\nKustomize Version: v4.5.4\n", None),
            (Program::Etcd, "something else 3.5.0\n", None),
        ] {
            assert_eq!(parse(program, output).map(|version| version.to_string()).as_deref(), expected, "{output}");
        }
    }
}
