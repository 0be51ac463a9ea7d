//! Containers, and what they mount.

use garboard_release::Image;
use serde_json::{Value, json};

use super::Kind;

/// What a container can mount: nothing of the node's, and no image.
#[derive(Clone, Debug)]
pub struct Volume {
    pub(super) spec: Value,
    /// The object whose change restarts the pod.
    pub(super) source: Option<(Kind, &'static str)>,
}

impl Volume {
    /// A ConfigMap's `files`, each a key and a path, or with none all its keys.
    pub fn config_map(name: &str, map: &'static str, files: &[(&str, &str)]) -> Self {
        let spec = json!({ "name": name, "configMap": { "name": map, "items": items(files) } });
        Self { spec, source: Some((Kind::CONFIG_MAP, map)) }
    }

    /// The same of a Secret.
    pub fn secret(name: &str, secret: &'static str, files: &[(&str, &str)]) -> Self {
        let spec = json!({ "name": name, "secret": { "secretName": secret, "items": items(files) } });
        Self { spec, source: Some((Kind::SECRET, secret)) }
    }

    /// The files of several Secrets that never change.
    pub fn secrets(name: &str, secrets: impl Iterator<Item = String>) -> Self {
        let sources = Value::from_iter(secrets.map(|secret| json!({ "secret": { "name": secret } })));
        Self { spec: json!({ "name": name, "projected": { "sources": sources } }), source: None }
    }

    /// What a StatefulSet's claim template of that name provides.
    pub fn claimed(name: &str) -> Self {
        Self { spec: json!({ "name": name }), source: None }
    }

    /// Its entry in a pod's `volumes`.
    pub fn spec(&self) -> &Value {
        &self.spec
    }

    /// A folder that the pod's containers share.
    pub fn scratch(name: &str) -> Self {
        Self { spec: json!({ "name": name, "emptyDir": {} }), source: None }
    }

    /// The file `token`, with a token of the pod's service account for `audience`.
    pub fn token(name: &str, audience: &str) -> Self {
        let token = json!({ "serviceAccountToken": { "path": "token", "audience": audience } });
        Self { spec: json!({ "name": name, "projected": { "sources": [token] } }), source: None }
    }
}

fn items(files: &[(&str, &str)]) -> Value {
    files.iter().map(|(key, path)| json!({ "key": key, "path": path })).collect()
}

/// A container or init container. Its image comes from a release,
///
/// ```
/// # use garboard_cloud::object::Container;
/// fn controller(release: &garboard_release::Release) -> Option<Container> {
///     Some(Container::new("controller", release.image_for("controller").ok()?))
/// }
/// ```
///
/// and never from text.
///
/// ```compile_fail,E0308
/// garboard_cloud::object::Container::new("controller", "example.com/controller:latest");
/// ```
#[derive(Clone, Debug)]
pub struct Container {
    image: Image,
    fields: Value,
    pub(super) volumes: Vec<Volume>,
    pub(super) port: Option<u16>,
}

impl Container {
    /// A container that runs `image`.
    pub fn new(name: &str, image: Image) -> Self {
        let fields = json!({ "name": name, "imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "FallbackToLogsOnError" });
        Self { image, fields, volumes: Vec::new(), port: None }
    }

    /// Adds words to the command. No shell reads them, and the kubelet expands nothing in them.
    pub fn command(self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        words.into_iter().fold(self, |container, word| container.push("command", literal(word.as_ref()).into()))
    }

    /// Adds a variable.
    pub fn env(self, name: &str, value: &str) -> Self {
        self.push("env", json!({ "name": name, "value": literal(value) }))
    }

    /// Adds a variable that holds a field of the pod.
    pub fn env_of_field(self, name: &str, path: &str) -> Self {
        self.push("env", json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } }))
    }

    /// Declares the port named `https`.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self.with("ports", json!([{ "name": "https", "containerPort": port, "protocol": "TCP" }]))
    }

    /// Asks the scheduler for CPU and memory.
    pub fn requests(self, cpu: &str, memory: &str) -> Self {
        self.with("resources", json!({ "requests": { "cpu": cpu, "memory": memory } }))
    }

    /// Mounts a volume for reading. The pod gets the volume.
    pub fn mount(mut self, volume: &Volume, path: &str) -> Self {
        self.volumes.push(volume.clone());
        self.push("volumeMounts", json!({ "name": volume.spec["name"], "mountPath": path, "readOnly": true }))
    }

    /// Mounts a volume for writing.
    pub fn mount_writable(mut self, volume: &Volume, path: &str) -> Self {
        self.volumes.push(volume.clone());
        self.push("volumeMounts", json!({ "name": volume.spec["name"], "mountPath": path }))
    }

    /// Sets any field but the image.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.fields[field] = value;
        self
    }

    fn push(mut self, list: &str, item: Value) -> Self {
        match &mut self.fields[list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }

    /// What it mounts.
    pub fn volumes(&self) -> &[Volume] {
        &self.volumes
    }

    /// Its entry in a pod's `containers`.
    pub fn into_value(mut self) -> Value {
        self.fields["image"] = self.image.as_str().into();
        self.fields
    }
}

/// The kubelet replaces `$(NAME)` by a variable and `$$` by `$`. A proxy's password may hold either.
fn literal(text: &str) -> String {
    if text.contains("$(") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}
