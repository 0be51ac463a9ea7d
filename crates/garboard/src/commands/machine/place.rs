//! Where an object, or a field of it, is written.

use std::fmt;
use std::rc::Rc;

use garboard_api::yaml::{Document, Step};
use serde_json::Value;

/// Shown as `FILE:LINE`.
#[derive(Clone)]
pub struct Place {
    file: Rc<str>,
    document: Rc<Document>,
    /// The index in each List around the object.
    items: Vec<usize>,
}

impl Place {
    pub fn new(file: &str, document: Document) -> Self {
        Self { file: file.into(), document: document.into(), items: Vec::new() }
    }

    pub fn item(&self, index: usize) -> Self {
        Self { items: [&self.items[..], &[index]].concat(), ..self.clone() }
    }

    pub fn value(&self) -> &Value {
        self.items.iter().fold(&self.document.value, |list, index| &list["items"][index])
    }

    /// Of a field that is written like `spec.config.storage.files[0].mode`.
    pub fn of_path(&self, path: &str) -> String {
        let step = |part: &'_ str| part.strip_suffix(']').and_then(|index| index.parse().ok());
        let fields = path.split(['.', '[']).filter(|part| !part.is_empty());
        let fields = fields.map(|part| step(part).map_or(Step::Key(part), Step::Index));
        let items = self.items.iter().flat_map(|index| [Step::Key("items"), Step::Index(*index)]);
        let steps = Vec::from_iter(items.chain(fields));
        format!("{}:{}", self.file, if steps.is_empty() { self.document.line } else { self.document.line_of(&steps) })
    }

    /// Of what a MachineConfig's fault begins by naming: a file, a unit, or a field of the spec.
    pub fn of_fault(&self, cause: &str) -> String {
        let entry = |(noun, section, list, key): (&str, &str, &str, &str)| {
            let entries = self.value()["spec"]["config"][section][list].as_array()?;
            let is_named = |name: &str| cause.starts_with(&format!("{noun} {name:?}:"));
            let index = entries.iter().rposition(|entry| entry[key].as_str().is_some_and(is_named))?;
            Some(format!("config.{section}.{list}[{index}]"))
        };
        let entry =
            [("file", "storage", "files", "path"), ("unit", "systemd", "units", "name")].into_iter().find_map(entry);
        let field = cause.split([' ', ':']).next().unwrap_or_default();
        self.of_path(&format!("spec.{}", entry.as_deref().unwrap_or(field)))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.of_path(""))
    }
}
