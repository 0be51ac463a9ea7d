//! Brings an Ignition config of any accepted version into one form: 3.5, with nothing null, empty or unknown.

use std::collections::BTreeSet;

use garboard_api::machine_config::MachineConfigSpec;
use ignition_config::v3_5;
use serde_json::{Value, json};

use super::Invalid;

pub(super) const VERSION: &str = "3.5.0";
const ACCEPTED: [&str; 7] = ["2.2.0", "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", VERSION];

/// The config, and a warning for each key that means nothing.
pub(super) fn read(spec: &MachineConfigSpec) -> Result<(Value, Vec<String>), Invalid> {
    let Some(mut config) = spec.config.clone().map(Value::Object).and_then(without_blanks) else {
        return Ok((json!({"ignition": {"version": VERSION}}), Vec::new()));
    };
    match config["ignition"]["version"].as_str() {
        Some("2.2.0") => from_version_2(&mut config)?,
        Some(version) if ACCEPTED.contains(&version) => {}
        _ => {
            let found = &config["ignition"]["version"];
            return Err(Invalid(format!("config.ignition.version is {found}; write one of {}", ACCEPTED.join(", "))));
        }
    }
    // Each version of 3 only adds to the one before.
    config["ignition"]["version"] = VERSION.into();
    let mut typed = typed(&config)?;
    for file in typed.storage.iter_mut().flat_map(|storage| storage.files.iter_mut().flatten()) {
        // `/etc//a` and `/etc/a` have to merge.
        let parts = file.path.split('/').enumerate().filter(|(at, part)| *at == 0 || !["", "."].contains(part));
        let ending = if file.path.ends_with('/') { "/" } else { "" };
        file.path = Vec::from_iter(parts.map(|(_, part)| part)).join("/") + ending;
    }
    let warnings = ignition_config::Config::parse_str(&config.to_string()).map(|(_, warnings)| warnings);
    let warnings = warnings.unwrap_or_default().iter().map(ToString::to_string).collect();
    Ok((without_blanks(json!(typed)).unwrap_or_default(), warnings))
}

pub(super) fn typed(config: &Value) -> Result<v3_5::Config, Invalid> {
    serde_path_to_error::deserialize(config).map_err(|error| {
        // The rest of serde's message may quote a secret.
        let cause = error.inner().to_string();
        let cause = cause.rsplit_once(", expected ").map_or(cause.clone(), |(_, kind)| format!("it must be {kind}"));
        Invalid(format!("config.{}: {cause}; correct it", error.path()))
    })
}

fn items<'a>(config: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut serde_json::Map<String, Value>> {
    config.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn from_version_2(config: &mut Value) -> Result<(), Invalid> {
    if config.get("networkd").is_some() {
        return Err(Invalid("config.networkd is gone from Ignition 3; write its units as files".into()));
    }
    for section in ["/storage/files", "/storage/directories", "/storage/links"] {
        if items(config, section).filter_map(|node| node.remove("filesystem")).any(|name| name != "root") {
            return Err(Invalid("config.storage names another filesystem than root; give whole paths in root".into()));
        }
    }
    for file in items(config, "/storage/files") {
        if file.remove("append") == Some(true.into()) {
            let contents = file.remove("contents");
            file.insert("append".into(), json!([contents.unwrap_or_else(|| json!({}))]));
        }
    }
    for unit in items(config, "/systemd/units") {
        if let Some(enable) = unit.remove("enable").filter(|enable| *enable == true) {
            unit.entry("enabled").or_insert(enable);
        }
    }
    if let Some(includes) = config.pointer_mut("/ignition/config").and_then(Value::as_object_mut) {
        let appended = includes.remove("append");
        includes.extend(appended.map(|list| ("merge".into(), list)));
    }
    // In version 2 the last entry of a name wins.
    for (pointer, key) in [("/storage/files", "path"), ("/systemd/units", "name")] {
        if let Some(list) = config.pointer_mut(pointer).and_then(Value::as_array_mut) {
            let mut seen = BTreeSet::new();
            list.reverse();
            list.retain(|entry| seen.insert(entry[key].to_string()));
            list.reverse();
        }
    }
    Ok(())
}

/// Go writes `null`, `{}` and `[]` for what is unset. An empty text stays, since it overrides an earlier one.
fn without_blanks(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => Some(Vec::from_iter(items.into_iter().filter_map(without_blanks)))
            .filter(|it| !it.is_empty())
            .map(Value::Array),
        Value::Object(fields) => {
            let filled = fields.into_iter().filter_map(|(key, value)| Some((key, without_blanks(value)?)));
            Some(serde_json::Map::from_iter(filled)).filter(|it| !it.is_empty()).map(Value::Object)
        }
        scalar => Some(scalar),
    }
}
