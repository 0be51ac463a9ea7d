//! Makes the edits that findings suggest, in a file's own text.

use std::collections::BTreeMap;
use std::ops::Range;

use garboard_api::yaml::{self, Edit, Extent, Text};
use serde_json::Value;
use similar::TextDiff;

use crate::field::{Path, Segment};
use crate::{Report, SourceId, words};

/// What goes when its last entry does, since an empty one says nothing.
const NEEDLESS_IF_EMPTY: [&str; 8] =
    ["add", "annotations", "capabilities", "securityContext", "sysctls", "volumeDevices", "volumeMounts", "volumes"];

/// The edits for one file, by where each value starts.
#[derive(Debug, Default)]
pub struct Plan(BTreeMap<usize, Vec<(Path, Edit)>>);

/// A file after its edits.
#[derive(Debug)]
pub struct Fixed {
    /// In the encoding and with the line endings that it had.
    pub bytes: Vec<u8>,
    /// How many objects have changed.
    pub objects: usize,
    /// What was done, a line for each field.
    pub changes: Vec<String>,
    /// The first lines of the objects whose text could not be changed as meant, and is as it was.
    pub left: Vec<usize>,
    before: String,
    after: String,
    /// The lines of `before`, from 0, that belong to Secrets.
    secret_lines: Vec<Range<usize>>,
}

/// The plan for each source that has something to fix. An accepted finding is left alone.
pub fn plans(report: &Report) -> BTreeMap<SourceId, Plan> {
    let mut plans = BTreeMap::<_, Plan>::new();
    for finding in report.findings.iter().filter(|finding| !finding.edits.is_empty()) {
        let Some(place) = &finding.place else { continue };
        let edits = finding.edits.iter().map(|(path, edit)| (place.within.join(path), *edit));
        plans.entry(place.source).or_default().0.entry(place.extent.range.start).or_default().extend(edits);
    }
    plans
}

impl Plan {
    /// Edits the file, and checks that it then means what it should. The error is a cause and a next step.
    pub fn carry_out(&self, bytes: &[u8]) -> Result<Fixed, String> {
        let text = Text::decode(bytes).map_err(|error| error.to_string())?;
        let before = text.as_str();
        let mut values = scanned(before).ok_or("some of it cannot be read; mend that first")?;
        let (mut after, mut copied, mut objects, mut left) = (String::new(), 0, 0, Vec::new());
        let mut changes = Vec::new();
        for (value, extent) in &mut values {
            // A list starts where its first item may.
            let Some(edits) = self.0.get(&extent.range.start).filter(|_| extent.range.start >= copied) else {
                continue;
            };
            let mut meant = value.clone();
            let made = apply(&mut meant, edits.clone());
            let edited =
                yaml::edit(before, extent, &Vec::from_iter(made.iter().map(|(path, edit)| (path.steps(), *edit))));
            if !made.is_empty() && means(before, extent, &edited, &meant) {
                after.extend([&before[copied..extent.range.start], &edited]);
                let verb = |edit: &Edit| if *edit == Edit::Remove { "removed" } else { "set to false" };
                let said =
                    made.iter().rev().map(|(path, edit)| format!("{}: {} {}", extent.line, verb(edit), path.text()));
                changes.extend(said.map(|said| format!("object at line {said}")));
                (*value, copied, objects) = (meant, extent.range.end, objects + 1);
            } else {
                left.push(extent.line);
            }
        }
        after.push_str(&before[copied..]);
        let is_as_meant =
            scanned(&after).is_some_and(|read| read.iter().map(|it| &it.0).eq(values.iter().map(|it| &it.0)));
        if !is_as_meant {
            return Err("an edit would also change another object, through an anchor; make it by hand".into());
        }
        let unsaveable = "it mixes line endings or encodings, which saving would change; save it as plain UTF-8 first";
        let bytes = text.saved_like(bytes, &after).ok_or(unsaveable)?;
        let lines =
            |Extent { range, line }: &Extent| line - 1..line + before[range.clone()].trim_end().matches('\n').count();
        let secret_lines =
            values.iter().filter(|(value, _)| has_secret(value)).map(|(_, extent)| lines(extent)).collect();
        Ok(Fixed { bytes, objects, changes, left, before: before.into(), after, secret_lines })
    }
}

fn scanned(text: &str) -> Option<Vec<(Value, Extent)>> {
    let mut values = Vec::new();
    yaml::scan(&Text::decode(text.as_bytes()).ok()?, |value, extent| values.push((value, extent))).ok()?;
    Some(values)
}

/// Whether `edited`, in the place of `extent`, reads as `meant`. An item may have had its kind from its list.
fn means(text: &str, extent: &Extent, edited: &str, meant: &Value) -> bool {
    let indent = text[..extent.range.start].chars().rev().take(512).take_while(|c| *c != '\n').count();
    let Some((mut read, _)) = scanned(&format!("---\n{}{edited}", " ".repeat(indent))).and_then(|mut all| all.pop())
    else {
        return false;
    };
    if let (Some(read), Some(meant)) = (read.as_object_mut(), meant.as_object()) {
        read.extend(
            meant
                .iter()
                .filter(|(key, _)| ["apiVersion", "kind"].contains(&key.as_str()))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }
    read == *meant
}

fn has_secret(value: &Value) -> bool {
    let mut nested = [value, &value["items"], &value["objects"]].into_iter().flat_map(crate::field::items);
    value["kind"] == "Secret"
        || value["parameters"].is_array()
        || !value["pullSecret"].is_null()
        || nested.any(has_secret)
}

/// Makes the edits in `value`. Returns them as they were made: in order, and with what they left empty gone too.
pub(crate) fn apply(value: &mut Value, mut edits: Vec<(Path, Edit)>) -> Vec<(Path, Edit)> {
    // From the end, so that no removal moves what another names.
    edits.sort_by(|first, second| second.0.cmp(&first.0));
    edits.into_iter().filter_map(|(path, edit)| Some((apply_one(value, path, edit)?, edit))).collect()
}

fn apply_one(value: &mut Value, path: Path, edit: Edit) -> Option<Path> {
    let (parent, last) = path.split_last()?;
    let is_needless = matches!(parent.0.last(), Some(Segment::Key(key)) if NEEDLESS_IF_EMPTY.contains(&key.as_str()));
    match (parent.get_mut(value)?, last, edit) {
        (Value::Object(fields), Segment::Key(key), Edit::SetFalse) => drop(fields.insert(key.clone(), false.into())),
        (Value::Object(fields), Segment::Key(key), _)
            if is_needless && fields.len() == 1 && fields.contains_key(key) =>
        {
            return apply_one(value, parent, edit);
        }
        (Value::Array(items), Segment::Index(0), _) if is_needless && items.len() == 1 => {
            return apply_one(value, parent, edit);
        }
        (Value::Object(fields), Segment::Key(key), _) => drop(fields.remove(key)?),
        (Value::Array(items), Segment::Index(index), _) if *index < items.len() => drop(items.remove(*index)),
        _ => return None,
    }
    Some(path)
}

impl Fixed {
    /// A unified diff, with less context where that would show a Secret. Nothing if even a changed line would.
    pub fn diff(&self, name: &str) -> Option<String> {
        let diff = TextDiff::from_lines(&self.before, &self.after);
        let is_safe = |radius: &usize| {
            let mut shown = diff.grouped_ops(*radius).into_iter().flatten().map(|step| step.old_range());
            shown.all(|shown| {
                self.secret_lines.iter().all(|secret| shown.end <= secret.start || secret.end <= shown.start)
            })
        };
        // A changed line that holds one field holds no Secret's, even within a List or a Template that has one.
        let is_one_field =
            |line: &str| line.matches(':').count() <= 1 && !line.trim_end().trim_end_matches(',').contains(',');
        let mut changed = diff.iter_all_changes().filter(|it| it.tag() != similar::ChangeTag::Equal);
        let radius = (0..=3).rev().find(is_safe).or_else(|| changed.all(|it| is_one_field(it.value())).then_some(0))?;
        let name = words::inert(name);
        let text = diff.unified_diff().context_radius(radius).header(&name, &name).to_string();
        let has_returns = self.bytes.windows(2).any(|pair| pair == b"\r\n");
        let inert = |(index, line): (usize, &str)| {
            let is_content = index > 1 && line.starts_with([' ', '+', '-']);
            let ending = if has_returns && is_content { "\r\n" } else { "\n" };
            line.split('\t').map(words::inert).collect::<Vec<_>>().join("\t") + ending
        };
        Some(text.lines().enumerate().map(inert).collect())
    }
}
