//! What a MachineConfig puts on a node, and the merge of a pool's.
//!
//! ```text
//! spec.config ─▶ ignition (any version to 3.5) ─▶ merge ─▶ render ─▶ rendered MachineConfig
//!                    └─▶ Config ─▶ contents (data URLs)
//! ```

mod contents;
mod ignition;
mod merge;
mod render;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::machine_config::MachineConfigSpec;
use ignition_config::v3_5 as spec;
use serde_json::{Value, json};

pub use self::contents::MOST_BYTES;
pub use self::render::{ALL_POOLS_LABEL, ROLE_LABEL, RenderError, Rendered, VERSION_ANNOTATION, is_rendered, render};

/// The only account that a config may speak of.
pub const USER: &str = "core";
/// The extensions that OpenShift has.
pub const KNOWN_EXTENSIONS: [&str; 7] =
    ["ipsec", "kerberos", "kernel-devel", "sandboxed-containers", "sysstat", "two-node-ha", "usbguard"];

const UNIT_TYPES: [&str; 12] = [
    "automount",
    "device",
    "mount",
    "path",
    "scope",
    "service",
    "slice",
    "snapshot",
    "socket",
    "swap",
    "target",
    "timer",
];
/// What only a first boot could set up.
const FIXED_SECTIONS: [&str; 9] = [
    "/ignition/config",
    "/kernelArguments",
    "/passwd/groups",
    "/storage/directories",
    "/storage/disks",
    "/storage/filesystems",
    "/storage/links",
    "/storage/luks",
    "/storage/raid",
];

/// A config cannot be used. The text is the cause and the next step, and holds no file's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// A MachineConfig, checked and decoded. The default is what a node has before its first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// By path, which is absolute and has no `.`, `..` or empty part.
    pub files: BTreeMap<String, File>,
    /// By name, which has no `/`.
    pub units: BTreeMap<String, Unit>,
    /// Those of [`USER`].
    pub ssh_keys: Vec<String>,
    /// That of [`USER`].
    pub password_hash: Option<String>,
    /// What is not a file.
    pub system: System,
    fixed: BTreeMap<String, Value>,
}

/// A file.
#[derive(Clone, PartialEq, Eq)]
pub struct File {
    /// Decoded, or else the URL that it would have to be fetched from, without any credentials or query.
    pub contents: Result<Vec<u8>, String>,
    /// At most 0o777.
    pub mode: u32,
    /// Its owner.
    pub user: Owner,
    /// Its group.
    pub group: Owner,
}

/// Leaves the contents out, which may be a secret.
impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "File({:o}, {:?}, {:?}, {:?})",
            self.mode,
            self.user,
            self.group,
            self.contents.as_ref().map(Vec::len)
        )
    }
}

/// A user or a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// By number. Root is the default.
    Id(u32),
    /// By its name on the node.
    Name(String),
}

/// A systemd unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    /// Absent for a unit that the node already has.
    pub contents: Option<String>,
    /// Absent if the system's presets decide.
    pub enabled: Option<bool>,
    /// Whether it cannot be started.
    pub is_masked: bool,
    /// Contents by name, which has no `/`. An empty one is to be removed.
    pub dropins: BTreeMap<String, String>,
}

/// The kernel and the operating system.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct System {
    /// In order, with repeats.
    pub kernel_arguments: Vec<String>,
    /// Absent for the default.
    pub kernel_type: Option<String>,
    /// Known or not.
    pub extensions: BTreeSet<String>,
    /// Absent for the one that the node has.
    pub os_image_url: Option<String>,
    /// FIPS mode.
    pub fips: bool,
}

impl Config {
    /// Reads a MachineConfig, of any Ignition version.
    pub fn of(config: &MachineConfigSpec) -> Result<Self, Invalid> {
        Self::of_ignition(&ignition::read(config)?.0, config)
    }

    /// Why a running node cannot go from `old` to this, if it cannot.
    pub fn forbidden_change(&self, old: &Self) -> Option<String> {
        let mut sections = self.fixed.keys().chain(old.fixed.keys().filter(|name| *name != "storage.links"));
        let changed = sections.find(|name| self.fixed.get(*name) != old.fixed.get(*name)).map(String::as_str);
        let changed = changed.or((self.system.fips != old.system.fips).then_some("fips"))?;
        Some(format!("{changed} cannot be changed on a running node; take that change out of the config"))
    }

    fn of_ignition(ignition: &Value, config: &MachineConfigSpec) -> Result<Self, Invalid> {
        let typed: spec::Config = ignition::typed(ignition)?;
        let mut this = Self { system: System::of(config)?, ..Self::default() };
        let section = |pointer: &str| Some((pointer[1..].replace('/', "."), ignition.pointer(pointer)?.clone()));
        this.fixed.extend(FIXED_SECTIONS.into_iter().filter_map(section));

        let mut room = MOST_BYTES;
        for file in typed.storage.and_then(|storage| storage.files).unwrap_or_default() {
            let about = |Invalid(cause)| Invalid(format!("file {:?}: {cause}", file.path));
            let read = File::of(&file, &mut room).map_err(about)?;
            this.fixed
                .extend(file.append.as_ref().map(|parts| (format!("append, of file {:?},", file.path), json!(parts))));
            if this.files.insert(file.path.clone(), read).is_some() {
                return Err(about(Invalid("it is listed twice; remove one".into())));
            }
        }
        for unit in typed.systemd.and_then(|systemd| systemd.units).unwrap_or_default() {
            let about = |Invalid(cause)| Invalid(format!("unit {:?}: {cause}", unit.name));
            if this.units.insert(unit.name.clone(), Unit::of(&unit).map_err(about)?).is_some() {
                return Err(about(Invalid("it is listed twice; remove one".into())));
            }
        }
        for mut user in typed.passwd.and_then(|passwd| passwd.users).unwrap_or_default() {
            if user.name == USER {
                let keys = user.ssh_authorized_keys.take().unwrap_or_default();
                this.ssh_keys.extend(keys.iter().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()));
                this.password_hash = user.password_hash.take().filter(|hash| !hash.is_empty());
            }
            if user != spec::User::new(USER.into()) {
                this.fixed
                    .insert(format!("the account {:?}, but for {USER}'s keys and password,", user.name), json!(user));
            }
        }
        if this.password_hash.iter().any(|hash| hash.contains(|c: char| c == ':' || c.is_control())) {
            return Err(Invalid(
                "passwordHash has a colon or a line break; give a hash as `openssl passwd` prints".into(),
            ));
        }
        Ok(this)
    }
}

impl File {
    fn of(file: &spec::File, room: &mut usize) -> Result<Self, Invalid> {
        let is_plain = |part: &str| is_file_name(part) && part != "." && part != "..";
        if !file.path.strip_prefix('/').is_some_and(|path| path.split('/').all(is_plain)) || file.path.len() > 4000 {
            return Err(Invalid("the path is not plain; write it from / on, with no .. and no / at its end".into()));
        }
        let mode = file.mode.unwrap_or(0o644);
        let too_large = || Invalid(format!("mode {mode} is not from 0 to 0777; write rw-r--r-- as 0644 or 420"));
        Ok(Self {
            mode: u32::try_from(mode).ok().filter(|mode| *mode <= 0o777).ok_or_else(too_large)?,
            user: file.user.as_ref().map_or(Ok(Owner::Id(0)), |it| Owner::of(it.id, it.name.as_deref()))?,
            group: file.group.as_ref().map_or(Ok(Owner::Id(0)), |it| Owner::of(it.id, it.name.as_deref()))?,
            contents: file.contents.as_ref().map_or(Ok(Ok(Vec::new())), |resource| contents::read(resource, room))?,
        })
    }
}

impl Owner {
    fn of(id: Option<i64>, name: Option<&str>) -> Result<Self, Invalid> {
        match (id.map(u32::try_from), name.filter(|name| !name.is_empty())) {
            (None, None | Some("root")) => Ok(Self::Id(0)),
            (None, Some(name)) => Ok(Self::Name(name.into())),
            (Some(Ok(id)), None) if id < u32::MAX => Ok(Self::Id(id)),
            _ => Err(Invalid("its user or group is unclear; give either a name or an id from 0 on".into())),
        }
    }
}

impl Unit {
    fn of(unit: &spec::Unit) -> Result<Self, Invalid> {
        let is_named = |name: &str, endings: &[&str]| {
            let is_plain =
                name.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c)) && is_file_name(name);
            is_plain
                && name.rsplit_once('.').is_some_and(|(stem, ending)| !stem.is_empty() && endings.contains(&ending))
        };
        if !is_named(&unit.name, &UNIT_TYPES) {
            return Err(Invalid("that is not a unit's name; write one such as example.service".into()));
        }
        let mut dropins = BTreeMap::new();
        for spec::Dropin { name, contents } in unit.dropins.iter().flatten() {
            let is_new = dropins.insert(name.clone(), contents.clone().unwrap_or_default()).is_none();
            if !is_new || !is_file_name(name) || !name.ends_with(".conf") {
                return Err(Invalid(format!("the drop-in {name:?} needs a name of its own, such as 10-example.conf")));
            }
        }
        let contents = unit.contents.clone().filter(|contents| !contents.is_empty());
        Ok(Self { contents, enabled: unit.enabled, is_masked: unit.mask == Some(true), dropins })
    }
}

impl System {
    fn of(config: &MachineConfigSpec) -> Result<Self, Invalid> {
        let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        let kernel_type = given(&config.kernel_type).filter(|kind| kind != "default");
        if let Some(kind) = kernel_type.as_ref().filter(|kind| !["realtime", "64k-pages"].contains(&kind.as_str())) {
            return Err(Invalid(format!("kernelType {kind:?} is unknown; write default, realtime or 64k-pages")));
        }
        Ok(Self {
            kernel_arguments: config.kernel_arguments.clone(),
            kernel_type,
            extensions: config.extensions.iter().cloned().collect(),
            os_image_url: given(&config.os_image_url),
            fips: config.fips == Some(true),
        })
    }
}

fn is_file_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && !name.contains(|c: char| c == '/' || c.is_control())
}
