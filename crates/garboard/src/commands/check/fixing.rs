//! `--fix` and `--diff`.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use garboard_check::Report;
use garboard_check::fix::{self, Fixed};

use super::gather::shown;
use super::sources::{Input, Source, Sources};
use crate::output;

/// Edits the files. Returns whether any has changed.
pub fn make(report: &Report, sources: &Sources) -> Result<bool> {
    let mut has_changed = false;
    each_fixed(report, sources, |input, fixed| {
        match input {
            Input::Stream(name, _) => output::warn(format_args!("{} is not a file to edit; use --diff", shown(name))),
            Input::File(path) => match replace(path, &fixed.bytes) {
                Err(error) => {
                    output::warn(format_args!("{} is not fixed: {error:#}; check its permissions", shown(path)))
                }
                Ok(()) => {
                    output::note(format_args!("fixed {} in {}", objects(fixed), shown(path)));
                    fixed.changes.iter().for_each(|change| output::note(format_args!("  {change}")));
                    has_changed = true;
                }
            },
        }
        Ok(())
    })?;
    if has_changed {
        output::note(
            "note: the pods will now be admitted, but their programs may have needed what was removed; test them",
        );
    }
    Ok(has_changed)
}

/// Prints the edits. Returns whether there are any.
pub fn show(report: &Report, sources: &Sources) -> Result<bool> {
    let mut has_edits = false;
    each_fixed(report, sources, |(Input::File(path) | Input::Stream(path, _)), fixed| {
        has_edits = true;
        let Some(diff) = fixed.diff(&shown(path)) else {
            output::warn(format_args!("the diff of {} would show a Secret on the same line; use --fix", shown(path)));
            return Ok(());
        };
        output::raw(diff.as_bytes())
    })?;
    let left = report.findings.iter().filter(|finding| !finding.has_edits()).count();
    if left > 0 {
        output::note(format_args!("note: no edit mends {left} of the findings; run without --diff to see them"));
    }
    Ok(has_edits)
}

fn objects(fixed: &Fixed) -> String {
    if fixed.objects == 1 { "1 object".into() } else { format!("{} objects", fixed.objects) }
}

fn each_fixed(report: &Report, sources: &Sources, mut take: impl FnMut(&Input, &Fixed) -> Result<()>) -> Result<()> {
    let mut has_others = false;
    for (id, plan) in fix::plans(report) {
        let Some(Source::Whole(input @ (Input::File(path) | Input::Stream(path, _)))) = sources.get(id) else {
            has_others = true;
            continue;
        };
        match input.bytes().and_then(|bytes| plan.carry_out(&bytes)) {
            Err(problem) => output::warn(format_args!("{} is not fixed: {problem}", shown(path))),
            Ok(fixed) => {
                for line in &fixed.left {
                    let problem = "its fields come from an anchor that others share; edit it by hand";
                    output::warn(format_args!("the object at {}:{line} is not fixed: {problem}", shown(path)));
                }
                if fixed.objects > 0 {
                    take(input, &fixed)?;
                }
            }
        }
    }
    if has_others {
        output::warn("charts, kustomizations, releases and archives are not edited; change their sources by hand");
    }
    Ok(())
}

/// In one step, through any link, and with the mode and owner that the file has.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize()?;
    // A rename would get past a file's own protection.
    let metadata = std::fs::OpenOptions::new().append(true).open(&path)?.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
    new.write_all(bytes)?;
    // Only root may give a file away, and only root needs to.
    drop(std::os::unix::fs::fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid())));
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}
