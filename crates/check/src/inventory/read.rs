//! Finds the objects in a file, whatever they are wrapped in.

use garboard_api::yaml::{self, Text};
use garboard_release::install_config::InstallConfig;
use serde_json::Value;

use super::{Inventory, Origin, Place, SourceId};
use crate::field::{Path, text};
use crate::{Finding, Rule, kinds, template};

/// One file, while it is being read.
struct Reading<'a> {
    inventory: &'a mut Inventory,
    name: &'a str,
    origin: Origin,
    is_wanted: &'a dyn Fn(&str, &Value) -> bool,
    is_install_config: bool,
    /// After one fault in its objects, more of the same would say nothing new.
    fault: Option<Finding>,
}

impl Inventory {
    /// Takes the objects of a YAML or JSON file, or an install-config. What is wrong with it becomes a finding.
    pub fn read(&mut self, name: &str, origin: Origin, bytes: &[u8]) -> SourceId {
        self.read_some(name, origin, bytes, &|_, _| true)
    }

    /// Takes an install-config, which says which capabilities are on.
    pub fn read_install_config(&mut self, name: &str, bytes: &[u8]) {
        self.objects_seen += 1;
        let mut fault = |rule, line, problem: &str| self.faults.push(Finding::of_file(rule, Some(name), line, problem));
        match InstallConfig::read(bytes) {
            Ok(config) => {
                config.warnings().iter().for_each(|warning| fault(Rule::DoubtfulInput, warning.line, &warning.message));
                let asked = |config: &InstallConfig| garboard_release::selection::Request::of_install_config(config);
                match &self.install_config {
                    Some(first) if asked(first) != asked(&config) => {
                        let problem = "an earlier install-config has other capabilities, and counts; give only one";
                        fault(Rule::DoubtfulInput, None, problem);
                    }
                    Some(_) => {}
                    None => self.install_config = Some(config),
                }
            }
            Err(error) => fault(Rule::Unreadable, error.line, &error.to_string()),
        }
    }

    pub(super) fn read_some(
        &mut self,
        name: &str,
        origin: Origin,
        bytes: &[u8],
        is_wanted: &dyn Fn(&str, &Value) -> bool,
    ) -> SourceId {
        let source = SourceId(self.sources.len());
        let kept_before = self.kept;
        let mut reading = Reading { inventory: self, name, origin, is_wanted, is_install_config: false, fault: None };
        let outcome = Text::decode(bytes).and_then(|text| {
            yaml::scan(&text, |value, extent| reading.take(value, Place { source, extent, within: Path::default() }))
        });
        let Reading { is_install_config, fault, .. } = reading;
        let broken = outcome.err().map(|it| Finding::of_file(Rule::Unreadable, Some(name), it.line, &it.to_string()));
        if is_install_config && broken.is_none() {
            self.read_install_config(name, bytes);
        }
        let fault = broken.or(fault).map(|it| Finding { line: it.line.filter(|_| origin != Origin::Rendered), ..it });
        self.faults.extend(fault);
        self.sources.push(if self.kept == kept_before { String::new() } else { name.into() });
        source
    }
}

impl Reading<'_> {
    fn take(&mut self, mut value: Value, place: Place) {
        if let Value::Array(items) = value {
            return self.take_each(items, &place, "");
        }
        let (api_version, kind) = (text(&value["apiVersion"]), text(&value["kind"]));
        let names = [&value["kind"], &value["metadata"]["name"], &value["metadata"]["namespace"]];
        let line = place.extent.line;
        if names.iter().any(|name| text(name).contains("{{") && !text(name).contains("${{")) {
            return self.refuse(line, &yaml::Error::unrendered(line).to_string());
        }
        if value["items"].is_array() && (kind.is_empty() || kind.ends_with("List")) {
            let listed = kind.strip_suffix("List").filter(|listed| !listed.is_empty());
            if let Some(listed) = listed.map(|listed| kinds::name(api_version, listed)) {
                self.inventory.shelf(&listed).1.is_gathered |= kinds::LISTED.iter().any(|it| it.kind == listed);
            }
            return self.take_field(&mut value, &place, "items");
        }
        if kind.is_empty() || api_version.is_empty() {
            return self.take_unnamed(&value, line);
        }
        if kinds::REMOVED.contains(&api_version) && !is_stored(&value) && self.origin != Origin::Release {
            self.doubt(
                line,
                &format!("OpenShift no longer serves {api_version}; move this object to a version that it does"),
            );
        }
        let kind = kinds::name(api_version, kind);
        if kind == kinds::TEMPLATE {
            // A cluster's Templates are a catalogue, of which nothing need ever run.
            if !is_stored(&value) {
                self.take_field(&mut value, &place, "objects");
            }
            return;
        }
        if let Some(meant) = template::meant_kind(&kind) {
            return self.refuse(line, &format!("Kubernetes has no such kind; write `kind: {meant}`"));
        }
        if !value["metadata"].is_object() && template::is_usual_kind(&kind) {
            return self
                .refuse(line, "this object has no metadata; give it one with a name, and check the indentation");
        }
        let lacks_pod = template::is_usual_kind(&kind) && template::paths(&kind, &value).is_empty();
        if lacks_pod && value.to_string().contains("\"containers\":") {
            self.doubt(line, "this workload's containers are not in its pod template; check the indentation");
        }
        if (self.is_wanted)(&kind, &value) {
            let is_stored = self.origin == Origin::Written && (is_stored(&value) || is_of_a_dump(self.name));
            self.inventory.objects_seen += 1;
            self.inventory.keep(&kind, value, self.origin, place, is_stored);
        }
    }

    /// Other YAML, such as a chart's values, is passed over. What was clearly meant as an object is not.
    fn take_unnamed(&mut self, value: &Value, line: usize) {
        let has = |key: &str| !value[key].is_null();
        if !has("kind") && has("baseDomain") && (has("platform") || has("pullSecret")) && has("metadata") {
            self.is_install_config = true;
        } else if value["metadata"].is_object() && has("spec") && has("kind") != has("apiVersion") {
            let missing = if has("kind") { "apiVersion" } else { "kind" };
            self.refuse(line, &format!("this object has no {missing}; add it, and check its spelling"));
        } else if has("Kind") && value["metadata"].is_object() {
            self.refuse(line, "this object's keys are in the wrong case; write apiVersion and kind");
        }
    }

    fn doubt(&mut self, line: usize, problem: &str) {
        let line = (self.origin != Origin::Rendered).then_some(line);
        self.inventory.faults.push(Finding::of_file(Rule::DoubtfulInput, Some(self.name), line, problem));
    }

    fn take_field(&mut self, value: &mut Value, place: &Place, key: &str) {
        if let Some(Value::Array(items)) = value.get_mut(key).map(Value::take) {
            self.take_each(items, place, key);
        }
    }

    fn take_each(&mut self, items: Vec<Value>, place: &Place, key: &str) {
        for (index, item) in items.into_iter().enumerate() {
            self.take(item, Place { within: place.within.clone().keys(key).index(index), ..place.clone() });
        }
    }

    fn refuse(&mut self, line: usize, problem: &str) {
        self.fault.get_or_insert_with(|| Finding::of_file(Rule::Unreadable, Some(self.name), Some(line), problem));
    }
}

/// Whether it has something that only an API server or a controller writes.
fn is_stored(object: &Value) -> bool {
    let is_stamped =
        ["uid", "resourceVersion", "creationTimestamp"].iter().any(|key| !object["metadata"][key].is_null());
    let status = &object["status"];
    is_stamped
        || status["conditions"][0].is_object()
        || ["phase", "used", "total", "desired", "history", "capabilities"].iter().any(|key| !status[key].is_null())
}

fn is_of_a_dump(file: &str) -> bool {
    file.contains("cluster-scoped-resources/")
}
