//! The logins and authorities that Docker, Podman and `oc` have left on this machine.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use garboard_api::yaml;
use serde_json::{Value, json};

use super::name::DOCKER_HUB;
use super::{Access, AuthFile, AuthProblem, Reference, Repository};

const MOST_BYTES: u64 = 4 << 20;

/// Where those tools keep them.
pub struct HostSettings {
    /// The first that has an entry wins.
    auth_files: Vec<PathBuf>,
    /// Each has a folder for each registry.
    certificate_folders: Vec<PathBuf>,
}

impl HostSettings {
    /// The usual places, for a user with this `home` and these variables.
    pub fn new(home: Option<&Path>, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let or_home = |name: &str, below: &str| set(name).or_else(|| Some(home?.join(below)));
        let config = or_home("XDG_CONFIG_HOME", ".config");
        let auth_files = [
            set("REGISTRY_AUTH_FILE"),
            set("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
            config.as_ref().map(|folder| folder.join("containers/auth.json")),
            or_home("DOCKER_CONFIG", ".docker").map(|folder| folder.join("config.json")),
        ];
        let system = ["/etc/containers/certs.d", "/etc/docker/certs.d"].map(PathBuf::from);
        let certificate_folders = config.map(|folder| folder.join("containers/certs.d")).into_iter().chain(system);
        Self {
            auth_files: auth_files.into_iter().flatten().collect(),
            certificate_folders: certificate_folders.collect(),
        }
    }

    /// The same authorities, and nobody's logins.
    pub fn without_logins(self) -> Self {
        Self { auth_files: Vec::new(), ..self }
    }

    /// Adds to `access` what it lacks for reaching `images` and their mirrors. Returns warnings. It blocks.
    pub fn complete<'a>(&self, access: &mut Access, images: impl IntoIterator<Item = &'a Reference>) -> Vec<String> {
        let own = |image: &Reference| access.places(image).into_iter().chain([image.repository.clone()]);
        let (places, mut warnings) = (Vec::from_iter(images.into_iter().flat_map(own)), Vec::new());
        for (path, text) in self.auth_files.iter().filter_map(|path| Some((path, read(path)?))) {
            let Ok(config) = serde_json::from_str::<Value>(&text) else {
                warnings.push(format!("{} is ignored: {}", path.display(), AuthProblem::NotAnAuthFile));
                continue;
            };
            // Entries without credentials are ordinary here: a helper has them.
            access.auth.complete_with(AuthFile::parse(text.as_bytes()).0);
            let mut asked = Vec::new();
            for place in
                places.iter().filter(|place| access.auth.credentials(place).is_none()).cloned().collect::<Vec<_>>()
            {
                if !asked.contains(place.registry()) {
                    access.auth.complete_with(from_helper(&config, &place).unwrap_or_default());
                    asked.push(place.registry().clone());
                }
            }
        }
        let folders = self.certificate_folders.iter();
        let mut folders: Vec<_> =
            folders.flat_map(|it| places.iter().map(|place| it.join(place.registry().as_str()))).collect();
        folders.dedup();
        for file in
            folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten().map(|entry| entry.path())
        {
            if file.extension().is_some_and(|ending| ending == "crt")
                && !access.trust.add(&read(&file).unwrap_or_default())
            {
                warnings.push(format!("{} is ignored: it is not a certificate in PEM", file.display()));
            }
        }
        warnings
    }
}

fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(Some(path).filter(|path| path.is_file())?)
        .ok()?
        .take(MOST_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    yaml::text(&bytes)
}

/// Asks the credential helper that `config` names. One that fails has nothing, as when nobody has logged in.
fn from_helper(config: &Value, place: &Repository) -> Option<AuthFile> {
    let registry = place.registry().as_str();
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { registry };
    let helper =
        config["credHelpers"][server].as_str().or(config["credsStore"].as_str()).filter(|it| !it.contains('/'))?;
    let mut command = Command::new(format!("docker-credential-{helper}"));
    let mut child =
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    // It may have answered and ended without reading.
    drop(child.stdin.take()?.write_all(server.as_bytes()));
    let answer: Value = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    let file = json!({"auths": {registry: {"username": answer["Username"], "password": answer["Secret"]}}});
    Some(AuthFile::parse(file.to_string().as_bytes()).0)
}
