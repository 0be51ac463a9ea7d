//! Tells the inputs apart, and reads each into the inventory.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use garboard_api::yaml;
use garboard_check::{Inventory, Origin};

use super::Check;
use super::archive::{Packing, Visitor};
use super::renderers::{self, Part};
use super::sources::{Input, Source, Sources, Streams};
use super::walk::{self, Found};
use crate::{BadInput, registries};

/// No chart is larger, since a release of it has to fit in a Secret.
const MAX_CHART_BYTES: u64 = 16 << 20;

pub struct Gathering<'a> {
    check: &'a Check,
    pub inventory: Inventory,
    pub streams: &'a mut Streams,
    sources: Sources,
    /// The files that have been read, by their real paths.
    seen: BTreeSet<PathBuf>,
}

impl<'a> Gathering<'a> {
    pub fn new(check: &'a Check, streams: &'a mut Streams) -> Self {
        let seen = check.install_config.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { check, inventory: Inventory::default(), streams, sources: Sources::default(), seen }
    }

    pub async fn read_all(mut self) -> Result<(Inventory, Sources)> {
        let (mut charts, mut kustomizations, mut releases) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.check.paths {
            let all = self.open(path);
            // They are patches and parts, which only Kustomize can put together.
            let files = all.iter().filter_map(|it| if let Found::Kustomization(file) = it { Some(file) } else { None });
            self.seen.extend(files.flat_map(|file| renderers::mentioned(file)));
            for found in all {
                match found {
                    _ if self.inventory.is_full() => {}
                    Found::File(path) => self.read_file(&path),
                    Found::Chart(path) => charts.push(path),
                    Found::Kustomization(file) => kustomizations.push(file),
                    Found::Release(path) => releases.push(path),
                    Found::Problem(path, problem) => self.inventory.unreadable(&shown(&path), &problem),
                }
            }
        }
        if charts.is_empty() && self.check.charts.has_values() {
            return Err(
                BadInput("values are given, and the input has no Helm chart; name the chart's folder".into()).into()
            );
        }
        for chart in charts {
            let parts = self.check.charts.render(&chart, self.check.namespace.as_deref()).await;
            self.read_rendered(&chart, parts);
        }
        for file in renderers::outermost(kustomizations) {
            self.read_rendered(&file, renderers::kustomize(&file).await);
        }
        for release in releases {
            self.read_release(&release).await;
        }
        Ok((self.inventory, self.sources))
    }

    /// Reads what a named path holds if it is one file, and otherwise returns what is still to be read.
    fn open(&mut self, path: &Path) -> Vec<Found> {
        let folder = || path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if path != Path::new("-") && path.is_dir() {
            return walk::walk(path, &self.check.exclude);
        }
        match path.file_name().and_then(|name| name.to_str()) {
            _ if !path.exists() && path.to_str().is_some_and(registries::is_meant_as_image) => {
                vec![Found::Release(path.into())]
            }
            Some("Chart.yaml") if path.is_file() => vec![Found::Chart(folder().into())],
            _ if path.is_file() && walk::is_kustomization(path) => vec![Found::Kustomization(path.into())],
            _ if path.is_file() && !self.is_new(path) => Vec::new(),
            _ => self.read_named(path).unwrap_or_else(|problem| vec![Found::Problem(path.into(), problem)]),
        }
    }

    fn is_new(&mut self, path: &Path) -> bool {
        path.canonicalize().map_or(true, |real| self.seen.insert(real))
    }

    fn read_named(&mut self, path: &Path) -> Result<Vec<Found>, String> {
        let input = self.streams.input(path)?;
        let Some(packing) = input.packing()? else {
            let id = self.inventory.read(&shown(path), Origin::Written, &input.bytes()?);
            self.sources.add(id, Source::Whole(input));
            return Ok(Vec::new());
        };
        if packing == Packing::Gzip && path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_CHART_BYTES) {
            let mut search = ChartSearch(false);
            input.visit(packing, &mut search)?;
            if search.0 {
                return Ok(vec![Found::Chart(path.into())]);
            }
        }
        input.visit(packing, &mut Unpacking { gathering: self, input: &input, name: shown(path), entry: 0 })?;
        Ok(Vec::new())
    }

    fn read_file(&mut self, path: &Path) {
        if !self.is_new(path) {
            return;
        }
        let input = Input::File(path.into());
        match input.bytes() {
            Ok(bytes) if is_other_json(&shown(path), Some(&bytes)) => {}
            Ok(bytes) => {
                self.sources.add(self.inventory.read(&shown(path), Origin::Written, &bytes), Source::Whole(input))
            }
            Err(_)
                if path.metadata().is_ok_and(|it| it.len() > yaml::MAX_SCANNED_BYTES as u64)
                    && is_other_json(&shown(path), None) => {}
            Err(problem) => self.inventory.unreadable(&shown(path), &problem),
        }
    }

    fn read_rendered(&mut self, path: &Path, parts: Result<Vec<Part>, String>) {
        match parts {
            Err(problem) => self.inventory.unreadable(&shown(path), &problem),
            Ok(parts) => parts.into_iter().for_each(|Part { name, text }| {
                let id = self.inventory.read(&shown(&name), Origin::Rendered, text.as_bytes());
                self.sources.add(id, Source::Made(text.into_bytes()));
            }),
        }
    }

    async fn read_release(&mut self, path: &Path) {
        match self.check.registries.release(path, self.check.install_config.as_deref()).await {
            Err(error) => self.inventory.unreadable(&shown(path), &error.to_string()),
            Ok(release) => {
                for (id, file) in self.inventory.read_release(&shown(&release.origin), &release.payload) {
                    self.sources.add(id, Source::Made(file.bytes.clone()));
                }
            }
        }
    }
}

pub fn shown(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Whether a file that nobody named is JSON about something else, as a must-gather has much of, and often broken.
fn is_other_json(name: &str, bytes: Option<&[u8]>) -> bool {
    let has_version = |bytes| yaml::Text::decode(bytes).is_ok_and(|text| text.as_str().contains("\"apiVersion\""));
    name.to_lowercase().ends_with(".json") && bytes.map_or(name.contains("/monitoring/"), |bytes| !has_version(bytes))
}

/// Whether an archive has a chart at its top.
struct ChartSearch(bool);

impl Visitor for ChartSearch {
    fn wants(&mut self, name: &str) -> bool {
        self.0 |= name.split_once('/').is_some_and(|(_, rest)| rest == "Chart.yaml");
        self.0
    }

    fn take(&mut self, _: &str, _: Option<Vec<u8>>) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

struct Unpacking<'a, 'b> {
    gathering: &'a mut Gathering<'b>,
    input: &'a Input,
    name: String,
    /// How many entries have been offered.
    entry: usize,
}

impl Visitor for Unpacking<'_, '_> {
    fn wants(&mut self, name: &str) -> bool {
        self.entry += 1;
        name.is_empty() || walk::is_manifest(name) && !walk::is_excluded(Path::new(name), &self.gathering.check.exclude)
    }

    fn take(&mut self, entry: &str, bytes: Option<Vec<u8>>) -> ControlFlow<()> {
        let Gathering { inventory, sources, .. } = self.gathering;
        let name = if entry.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.name, entry.trim_start_matches("./"))
        };
        match bytes {
            _ if is_other_json(entry, bytes.as_deref()) => {}
            None => inventory.unreadable(&name, &yaml::Error::too_large_to_scan().to_string()),
            Some(bytes) => sources
                .add(inventory.read(&name, Origin::Written, &bytes), Source::Entry(self.input.clone(), self.entry)),
        }
        if inventory.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
