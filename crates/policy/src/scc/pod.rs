//! The few fields of a pod that SCCs look at, read once and borrowed from its JSON.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use super::volumes::Volume;
use super::{Refusal, seccomp};

pub(super) struct Pod<'a> {
    pub context: Shared<'a>,
    pub fs_group: Option<i64>,
    pub supplemental_groups: Vec<i64>,
    pub sysctls: Vec<&'a str>,
    pub host_network: bool,
    pub host_pid: bool,
    pub host_ipc: bool,
    pub host_users: Option<bool>,
    pub volumes: Vec<Volume<'a>>,
    /// Init containers, then ordinary, then ephemeral ones.
    pub containers: Vec<Container<'a>>,
}

/// What both a pod and a container can set.
pub(super) struct Shared<'a> {
    pub run_as_user: Option<i64>,
    pub run_as_non_root: Option<bool>,
    pub se_linux: Option<SeLinux<'a>>,
    pub seccomp_field: Option<Cow<'a, str>>,
    pub seccomp_annotation: Option<&'a str>,
}

pub(super) struct Container<'a> {
    pub place: Place,
    pub name: &'a str,
    pub context: Shared<'a>,
    pub privileged: bool,
    pub allow_escalation: Option<bool>,
    pub read_only_root: Option<bool>,
    pub added: Vec<&'a str>,
    pub dropped: Vec<&'a str>,
    /// Each with its index in `ports`.
    pub host_ports: Vec<(usize, i64)>,
}

/// An SELinux label. An unset part is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct SeLinux<'a> {
    pub level: &'a str,
    pub role: &'a str,
    pub type_: &'a str,
    pub user: &'a str,
}

impl<'a> SeLinux<'a> {
    pub fn parts(self) -> [(&'static str, &'a str); 4] {
        [("level", self.level), ("role", self.role), ("type", self.type_), ("user", self.user)]
    }
}

pub(super) const EPHEMERAL: &str = "ephemeralContainers";

/// Where in `spec` a container is.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub list: &'static str,
    pub index: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.list, self.index)
    }
}

/// An annotation's value. Empty counts as absent.
pub(super) fn annotation<'a>(pod: &'a Value, key: &str) -> Option<&'a str> {
    pod["metadata"]["annotations"][key].as_str().filter(|value| !value.is_empty())
}

/// Names the field that cannot be read.
pub(super) struct Malformed(&'static str);

impl From<Malformed> for Refusal {
    fn from(Malformed(field): Malformed) -> Self {
        Self::new(format!("the pod is malformed: cannot read {field}"), format!("correct {field}"))
    }
}

/// A JSON object that may be absent. Null reads as absent, and a value of the wrong type is an error.
#[derive(Clone, Copy)]
struct Object<'a>(Option<&'a Map<String, Value>>);

type Reader<'a, T> = fn(&'a Value) -> Option<T>;

impl<'a> Object<'a> {
    fn read(value: &'a Value) -> Option<Self> {
        value.as_object().map(|fields| Self(Some(fields)))
    }

    fn get<T>(self, key: &'static str, read: Reader<'a, T>) -> Result<Option<T>, Malformed> {
        let value = self.0.and_then(|fields| fields.get(key)).filter(|value| !value.is_null());
        value.map(|value| read(value).ok_or(Malformed(key))).transpose()
    }

    fn child(self, key: &'static str) -> Result<Self, Malformed> {
        self.get(key, Value::as_object).map(Self)
    }

    fn text(self, key: &'static str) -> Result<&'a str, Malformed> {
        Ok(self.get(key, Value::as_str)?.unwrap_or_default())
    }

    fn flag(self, key: &'static str) -> Result<bool, Malformed> {
        Ok(self.get(key, Value::as_bool)?.unwrap_or_default())
    }

    fn list<T>(self, key: &'static str, read: Reader<'a, T>) -> Result<Vec<T>, Malformed> {
        let items = self.get(key, Value::as_array)?.into_iter().flatten();
        items.map(|item| read(item).ok_or(Malformed(key))).collect()
    }

    fn entries(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.0.into_iter().flatten().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value))
    }
}

impl<'a> Pod<'a> {
    pub fn read(json: &'a Value) -> Result<Self, Malformed> {
        let root = Object(json.as_object());
        let annotations = root.child("metadata")?.child("annotations")?;
        if !annotations.entries().all(|(_, value)| value.is_string()) {
            return Err(Malformed("annotations"));
        }
        let spec = root.child("spec")?;
        let context = spec.child("securityContext")?;
        let host_network = spec.flag("hostNetwork")?;
        let annotates_containers =
            annotations.entries().any(|(key, _)| key.starts_with(seccomp::CONTAINER_ANNOTATION_PREFIX));
        let profiles = annotations.0.filter(|_| annotates_containers);

        let mut containers = Vec::new();
        for list in ["initContainers", "containers", EPHEMERAL] {
            for (index, container) in spec.list(list, Object::read)?.into_iter().enumerate() {
                containers.push(read_container(container, Place { list, index }, profiles, host_network)?);
            }
        }
        if containers.is_empty() {
            return Err(Malformed("containers"));
        }
        Ok(Self {
            context: read_shared(context, annotation(json, seccomp::POD_ANNOTATION))?,
            fs_group: context.get("fsGroup", Value::as_i64)?,
            supplemental_groups: context.list("supplementalGroups", Value::as_i64)?,
            sysctls: context.list("sysctls", |sysctl| sysctl["name"].as_str())?,
            host_network,
            host_pid: spec.flag("hostPID")?,
            host_ipc: spec.flag("hostIPC")?,
            host_users: spec.get("hostUsers", Value::as_bool)?,
            volumes: read_volumes(spec)?,
            containers,
        })
    }
}

fn read_container<'a>(
    container: Object<'a>,
    place: Place,
    annotations: Option<&'a Map<String, Value>>,
    host_network: bool,
) -> Result<Container<'a>, Malformed> {
    let name = container.text("name")?;
    let context = container.child("securityContext")?;
    let capabilities = context.child("capabilities")?;
    let profile = annotations.and_then(|all| all.get(&format!("{}{name}", seccomp::CONTAINER_ANNOTATION_PREFIX)));

    let mut host_ports = Vec::new();
    for (index, port) in container.list("ports", Object::read)?.into_iter().enumerate() {
        let mut number = port.get("hostPort", Value::as_i64)?.unwrap_or(0);
        // The API server does this too, but a pod read from a file has not been through it.
        if number == 0 && host_network {
            number = port.get("containerPort", Value::as_i64)?.unwrap_or(0);
        }
        host_ports.extend((number > 0).then_some((index, number)));
    }
    Ok(Container {
        place,
        name,
        context: read_shared(context, profile.and_then(Value::as_str))?,
        privileged: context.flag("privileged")?,
        allow_escalation: context.get("allowPrivilegeEscalation", Value::as_bool)?,
        read_only_root: context.get("readOnlyRootFilesystem", Value::as_bool)?,
        added: capabilities.list("add", Value::as_str)?,
        dropped: capabilities.list("drop", Value::as_str)?,
        host_ports,
    })
}

fn read_shared<'a>(context: Object<'a>, seccomp_annotation: Option<&'a str>) -> Result<Shared<'a>, Malformed> {
    Ok(Shared {
        run_as_user: context.get("runAsUser", Value::as_i64)?,
        run_as_non_root: context.get("runAsNonRoot", Value::as_bool)?,
        se_linux: context.get("seLinuxOptions", Object::read)?.map(read_se_linux).transpose()?,
        seccomp_field: context.get("seccompProfile", read_seccomp)?,
        seccomp_annotation,
    })
}

fn read_se_linux(label: Object<'_>) -> Result<SeLinux<'_>, Malformed> {
    let (level, role) = (label.text("level")?, label.text("role")?);
    Ok(SeLinux { level, role, type_: label.text("type")?, user: label.text("user")? })
}

fn read_seccomp(profile: &Value) -> Option<Cow<'_, str>> {
    match profile["type"].as_str()? {
        "RuntimeDefault" => Some(seccomp::RUNTIME_DEFAULT.into()),
        "Unconfined" => Some(seccomp::UNCONFINED.into()),
        "Localhost" => {
            let file = profile["localhostProfile"].as_str().filter(|file| !file.is_empty())?;
            Some(format!("{}{file}", seccomp::LOCALHOST_PREFIX).into())
        }
        _ => None,
    }
}

/// Every field but the name counts as a source, so that an unknown one cannot hide beside a known one.
fn read_volumes(spec: Object<'_>) -> Result<Vec<Volume<'_>>, Malformed> {
    let mut volumes = Vec::new();
    for (index, volume) in spec.list("volumes", Object::read)?.into_iter().enumerate() {
        let name = volume.text("name")?;
        let mut sources = volume.entries().filter(|(field, _)| *field != "name").peekable();
        if sources.peek().is_none() {
            volumes.push(Volume { index, name, field: "emptyDir", source: &Value::Null });
        }
        for (field, source) in sources {
            if !source.is_object() {
                return Err(Malformed("volumes"));
            }
            volumes.push(Volume { index, name, field, source });
        }
    }
    Ok(volumes)
}
