//! Units as files and links. `systemctl enable` would make the same links, but outside the journal.

use std::collections::BTreeMap;

use garboard_machines::config::Config;

use super::Root;
use super::item::{self, Access, NOTHING};
use super::layout::Layout;
use super::store::{Record, Store};

const OWN: &str = "/etc/systemd/system";
/// In the order in which systemd looks. Presets are in the folders of these names with `-preset`.
const FOLDERS: [&str; 4] = [OWN, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
/// A key of `[Install]`, and the ending of the folders that it makes links in.
const DEPENDENCIES: [(&str, &str); 3] = [("WantedBy", ".wants"), ("RequiredBy", ".requires"), ("UpheldBy", ".upholds")];

pub(super) fn lay_out(layout: &mut Layout, config: &Config, store: &Store, record: &Record) -> Result<(), String> {
    let root = &store.root;
    let (units, mut choices) = (Units { config, root, store, record }, Vec::new());
    for (name, unit) in &config.units {
        let by_preset = || unit.contents.as_ref().map(|_| units.is_preset_on(name)).transpose();
        let choice = unit.enabled.map_or_else(by_preset, |is_on| Ok(Some(is_on)))?;
        choices.extend(choice.filter(|is_on| !(*is_on && unit.is_masked)).map(|is_on| (name.clone(), is_on)));
    }
    let mut next = 0;
    while let Some((name, is_on)) = choices.get(next).cloned() {
        for also in units.switch(layout, &name, is_on)? {
            if choices.iter().all(|(chosen, _)| *chosen != also) {
                choices.push((also, is_on));
            }
        }
        next += 1;
    }
    for (name, unit) in &config.units {
        let file = |text: &str| if text.is_empty() { NOTHING } else { item::file(text, Access::roots(0o644)) };
        if let Some(own) = unit.is_masked.then(|| item::link("/dev/null")).or(unit.contents.as_deref().map(file)) {
            layout.add(root, &format!("{OWN}/{name}"), own, true)?;
        }
        for (dropin, text) in &unit.dropins {
            layout.add(root, &format!("{OWN}/{name}.d/{dropin}"), file(text), true)?;
        }
    }
    Ok(())
}

struct Units<'a> {
    config: &'a Config,
    root: &'a Root,
    store: &'a Store,
    record: &'a Record,
}

impl Units<'_> {
    /// Enables or disables a unit. Gives those that go with it.
    fn switch(&self, layout: &mut Layout, name: &str, is_on: bool) -> Result<Vec<String>, String> {
        let Some((path, mut text)) = self.find(name)? else {
            layout.notes.extend(is_on.then(|| format!("{name} is not enabled, as the node has no such unit")));
            return Ok(Vec::new());
        };
        let dropins = self.config.units.get(name).into_iter().flat_map(|unit| unit.dropins.values());
        text.extend(dropins.flat_map(|dropin| ["\n[]\n", dropin]));
        let install = install_section(&text);
        let values = |key: &str| install.get(key).into_iter().flatten();
        if let Some(odd) = install.values().flatten().find(|value| value.contains(['/', '%']) || value.starts_with('.'))
        {
            return Err(format!("cannot follow {odd:?} in the [Install] section of {name}; name a unit plainly"));
        }
        let default_instance = values("DefaultInstance").next().map(|it| name.replacen("@.", &format!("@{it}."), 1));
        let instance = default_instance.as_deref().unwrap_or(name);

        let mut folders = Vec::new();
        for (key, ending) in DEPENDENCIES {
            folders.extend(values(key).map(|unit| format!("{unit}{ending}")));
            // It may have been enabled for others than it names.
            folders.extend(self.root.names(OWN).into_iter().filter(|folder| !is_on && folder.ends_with(ending)));
        }
        let links = folders.iter().map(|folder| format!("{OWN}/{folder}/{instance}"));
        // Several units may want one alias, as display managers do, so only enabling touches it.
        let aliases = values("Alias").filter(|alias| is_on && **alias != name).map(|alias| format!("{OWN}/{alias}"));
        for link in links.chain(aliases) {
            layout.add(self.root, &link, if is_on { item::link(&path) } else { NOTHING }, false)?;
        }
        Ok(values("Also").map(|unit| unit.to_string()).collect())
    }

    /// The path and the text of a unit's file, or of its template's.
    fn find(&self, name: &str) -> Result<Option<(String, String)>, String> {
        let template =
            name.split_once('@').zip(name.rsplit_once('.')).map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
        for name in [name].into_iter().chain(template.as_deref()) {
            if let Some(text) = self.config.units.get(name).and_then(|unit| unit.contents.clone()) {
                return Ok(Some((format!("{OWN}/{name}"), text)));
            }
            for path in FOLDERS.map(|folder| format!("{folder}/{name}")) {
                if let Some(text) = self.text(&path)? {
                    return Ok(Some((path, text)));
                }
            }
        }
        Ok(None)
    }

    /// As it will be once the config is written.
    fn text(&self, path: &str) -> Result<Option<String>, String> {
        match self.config.files.get(path) {
            Some(file) => Ok(file.contents.as_ref().ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned())),
            None => match self.record.managed.get(&self.root.locate(path)?) {
                // A lost original is for the plan to report.
                Some(managed) => {
                    let original = managed.original.digest().and_then(|digest| self.store.saved(digest).ok());
                    Ok(original.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
                }
                None => self.root.text(path),
            },
        }
    }

    /// The first line that matches decides, in the order of the files' names. With none, systemd enables.
    fn is_preset_on(&self, unit: &str) -> Result<bool, String> {
        let mut files = BTreeMap::new();
        for folder in FOLDERS.iter().rev().map(|folder| format!("{folder}-preset/")) {
            let coming = self.config.files.keys().filter_map(|path| path.strip_prefix(&folder)).map(String::from);
            let names = self.root.names(&folder).into_iter().chain(coming).filter(|name| name.ends_with(".preset"));
            files.extend(names.map(|name| (name.clone(), format!("{folder}{name}"))));
        }
        for path in files.values() {
            for line in self.text(path)?.unwrap_or_default().lines() {
                if let [verb @ ("enable" | "disable"), pattern, ..] = Vec::from_iter(line.split_whitespace())[..]
                    && matches(pattern.as_bytes(), unit.as_bytes())
                {
                    return Ok(verb == "enable");
                }
            }
        }
        Ok(true)
    }
}

/// The values of each key. An empty assignment clears those before it.
fn install_section(text: &str) -> BTreeMap<&str, Vec<&str>> {
    let (mut section, mut values, mut continued) = ("", BTreeMap::<_, Vec<_>>::new(), None);
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        let assignment = match continued.take() {
            Some(key) => Some((key, line)),
            None if line.starts_with('[') => {
                section = line;
                None
            }
            None => line.split_once('=').map(|(key, value)| (key.trim(), value)),
        };
        let Some((key, value)) = assignment else { continue };
        continued = value.ends_with('\\').then_some(key);
        if section == "[Install]" {
            let list = values.entry(key).or_default();
            if line.ends_with('=') {
                list.clear();
            }
            list.extend(value.trim_end_matches('\\').split_whitespace());
        }
    }
    values
}

/// With `*` and `?`, in time that grows with the product of the lengths.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    // Whether the pattern so far can match the first so many bytes.
    let mut reach = Vec::from_iter((0..=name.len()).map(|length| length == 0));
    for wanted in pattern {
        let first = reach.iter().position(|is_reached| *is_reached);
        let step = |length: usize| match (wanted, length.checked_sub(1)) {
            (b'*', _) => first.is_some_and(|first| first <= length),
            (_, last) => last.is_some_and(|last| reach[last] && [b'?', name[last]].contains(wanted)),
        };
        reach = (0..=name.len()).map(step).collect();
    }
    reach[name.len()]
}
