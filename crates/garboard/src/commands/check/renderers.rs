//! Has Helm render charts, and kubectl kustomizations.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clap::Args;
use garboard_api::yaml::{self, MAX_SCANNED_BYTES};
use garboard_check::SERVED_BY_OPENSHIFT;
use garboard_host::files;
use garboard_images::programs::KubernetesVersion;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::{place, progress};

const PATIENCE: Duration = Duration::from_secs(120);
const SOURCE: &str = "---\n# Source: ";

/// Rendered text, with the file that it was made from.
pub struct Part {
    pub name: PathBuf,
    pub text: String,
}

#[derive(Args)]
#[command(next_help_heading = "Helm charts")]
pub struct Charts {
    /// A file of values. May be repeated.
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A value, as for Helm. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Charts {
    pub fn has_values(&self) -> bool {
        !self.values.is_empty() || !self.set.is_empty()
    }

    /// Errors here are a cause and a next step.
    pub async fn render(&self, chart: &Path, namespace: Option<&str>) -> Result<Vec<Part>, String> {
        let helm = place::with_finder(async |finder| Ok(finder.ensure_helm(&progress::Downloads::default()).await?));
        let mut command = Command::new(helm.await.map_err(|error| error.to_string())?);
        command.args(["template", "release-name", "--include-crds"]).arg(local(chart));
        command.arg(format!("--namespace={}", namespace.unwrap_or(garboard_check::SOME_PROJECT)));
        command.arg(format!("--kube-version={}.0", KubernetesVersion::NEWEST));
        for (version, kinds) in SERVED_BY_OPENSHIFT {
            command.arg(format!("--api-versions={version}"));
            command.args(kinds.iter().map(|kind| format!("--api-versions={version}/{kind}")));
        }
        for file in &self.values {
            // Helm splits this flag at commas, as a line of CSV.
            command.arg(format!("--values=\"{}\"", local(file).display().to_string().replace('"', "\"\"")));
        }
        command.args(self.set.iter().map(|value| format!("--set={value}")));
        let text = output(&mut command)
            .await
            .map_err(|cause| format!("Helm cannot render it: {cause}; run `helm template` on it for more"))?;
        Ok(by_template(chart, &text))
    }
}

/// So that no path reads as a flag, a URL or a chart in a repository.
fn local(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

fn by_template(chart: &Path, text: &str) -> Vec<Part> {
    let starts = text.match_indices(SOURCE).map(|(at, _)| at).filter(|at| text[..*at].ends_with('\n'));
    let bounds = Vec::from_iter([0].into_iter().chain(starts).chain([text.len()]));
    let part = |text: &str| {
        // Helm starts the path with the chart's name, which need not be that of its folder.
        let source = text.strip_prefix(SOURCE).and_then(|rest| rest.lines().next()).unwrap_or_default();
        let file = source.split_once('/').filter(|_| !source.starts_with("crds/")).map_or(source, |(_, file)| file);
        Part { name: chart.join(file), text: text.into() }
    };
    bounds.windows(2).map(|pair| part(&text[pair[0]..pair[1]])).collect()
}

pub async fn kustomize(file: &Path) -> Result<Vec<Part>, String> {
    let kubectl = place::with_finder(async |finder| Ok(finder.ensure_kubectl(&progress::Downloads::default()).await?));
    let mut command = Command::new(kubectl.await.map_err(|error| error.to_string())?);
    command.arg("kustomize").arg(local(file.parent().unwrap_or(file)));
    let text = output(&mut command).await.map_err(|cause| {
        format!("Kustomize cannot build it: {cause}; run `kubectl kustomize` on its folder for more")
    })?;
    Ok(vec![Part { name: file.into(), text }])
}

/// The real paths of the files that a kustomization names, under whichever key.
pub fn mentioned(file: &Path) -> Vec<PathBuf> {
    let documents = files::read(file, yaml::MAX_BYTES).ok().and_then(|bytes| yaml::read(&bytes).ok());
    let (mut values, mut paths) = (Vec::from_iter(documents.iter().flatten().map(|it| &it.value)), Vec::new());
    while let Some(value) = values.pop() {
        values.extend(
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values())),
        );
        // A generator's file may be written KEY=PATH.
        let name = value.as_str().and_then(|text| text.rsplit('=').next());
        paths.extend(name.and_then(|name| file.with_file_name("").join(name).canonicalize().ok()));
    }
    paths
}

/// The kustomizations that no other one builds on. A base is not what gets applied.
pub fn outermost(mut all: Vec<PathBuf>) -> Vec<PathBuf> {
    let folder = |file: &Path| local(file).parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let (mut inner, mut seen) = (BTreeSet::new(), BTreeSet::new());
    all.retain(|file| seen.insert(folder(file)));
    for file in &all {
        let documents = files::read(file, yaml::MAX_BYTES).ok().and_then(|bytes| yaml::read(&bytes).ok());
        for kustomization in documents.iter().flatten().map(|document| &document.value) {
            let named =
                ["resources", "bases", "components"].into_iter().filter_map(|key| kustomization[key].as_array());
            inner.extend(named.flatten().filter_map(|name| folder(file).join(name.as_str()?).canonicalize().ok()));
            inner.extend((kustomization["kind"] == "Component").then(|| folder(file)));
        }
    }
    let outer = Vec::from_iter(all.iter().filter(|file| !inner.contains(&folder(file))).cloned());
    // Those that build on each other in a ring are for Kustomize to refuse.
    if outer.is_empty() { all } else { outer }
}

async fn output(command: &mut Command) -> Result<String, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| error.to_string())?;
    let ended = async {
        let (out, err) = tokio::try_join!(bounded(child.stdout.take()), bounded(child.stderr.take()))?;
        let status = child.wait().await.map_err(|error| error.to_string())?;
        if status.success() { Ok(out) } else { Err(gist(&err)) }
    };
    tokio::time::timeout(PATIENCE, ended).await.unwrap_or_else(|_| Err(format!("it took more than {PATIENCE:?}")))
}

async fn bounded(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_SCANNED_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    }
    if bytes.len() > MAX_SCANNED_BYTES {
        return Err(format!("it makes more than {} MiB", MAX_SCANNED_BYTES >> 20));
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// A program's error, up to where it starts to quote its input, which may be secret.
fn gist(errors: &str) -> String {
    let mut lines = errors.lines().filter_map(|line| line.strip_prefix("Error: ").or(line.strip_prefix("error: ")));
    let line = lines.next().unwrap_or("it failed");
    let end = ["`", "[", "{", "literal source"].iter().filter_map(|start| line.find(start)).min();
    end.map_or(line.into(), |end| format!("{}…", &line[..end]))
}
