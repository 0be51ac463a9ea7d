//! Decides what to download: which file holds each program, and how it is verified.

use semver::Version;

use super::KubernetesVersion;
use super::settings::{Sources, Via};
use super::tool::{Family, Tool};

const CONDA_FORGE: &str = "https://conda.anaconda.org/conda-forge";

/// Package, version, the rest of the file name, and SHA-256. All are for linux-64.
const CONDA_PINS: [(&str, &str, &str, &str); 10] = [
    ("coredns", "1.8.4", "ha8f183a_0.tar.bz2", "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e"),
    ("etcd", "3.4.16", "ha8f183a_0.tar.bz2", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4"),
    (
        "kubernetes-client",
        "1.33.4",
        "hc050d84_0.conda",
        "70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1",
    ),
    (
        "kubernetes-client",
        "1.34.3",
        "h6950dcc_0.conda",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ),
    (
        "kubernetes-helm",
        "3.19.0",
        "h519d9b9_0.conda",
        "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
    ),
    (
        "kubernetes-node",
        "1.33.4",
        "hc050d84_0.conda",
        "9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa",
    ),
    (
        "kubernetes-node",
        "1.34.3",
        "h6950dcc_0.conda",
        "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    ),
    (
        "kubernetes-server",
        "1.33.4",
        "hc050d84_0.conda",
        "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    ),
    (
        "kubernetes-server",
        "1.34.3",
        "h6950dcc_0.conda",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
    ("openshift-cli", "4.20.2", "hfc2019e_0.conda", "8ba453cb89a23fc27d8b712c406e7ad06ad9e65b2a9b6a11b6a5b91527a648fc"),
];

const MAKERS_ETCD: &str = "3.6.5";
const MAKERS_OC: &str = "4.20.10";
const MAKERS_COREDNS: &str = "1.12.1";
const MAKERS_HELM: &str = "3.19.0";

/// One file to download.
#[derive(Clone, Debug)]
pub(super) struct Package {
    /// What the progress bar calls it.
    pub label: String,
    /// The URL of the folder that holds `file`.
    pub folder: String,
    pub file: String,
    pub checksum: Checksum,
    pub format: Format,
    /// The programs to take from it, each with its path in the archive.
    pub members: Vec<(Tool, String)>,
}

#[derive(Clone, Debug)]
pub(super) enum Checksum {
    Pinned(String),
    /// The name of a list in the package's folder.
    Published(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    /// The file is the program.
    Bare,
    TarGz,
    TarBz2,
    /// A zip that holds `pkg-*.tar.zst`.
    Conda,
}

/// A package, and those that replace it if it is unavailable.
#[derive(Debug)]
pub(super) struct Job {
    pub package: Package,
    pub fallback: Vec<Package>,
}

/// A conda-forge package whose digest is known in advance.
#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub package: &'static str,
    pub version: &'static str,
    pub file: String,
    pub sha256: String,
}

#[derive(Clone, Debug)]
pub(super) struct Catalog {
    /// As Go names it. `None` where nobody builds these programs.
    pub architecture: Option<&'static str>,
    pub pins: Vec<Pin>,
}

impl Catalog {
    pub fn for_this_machine() -> Self {
        let architecture = match (std::env::consts::OS, std::env::consts::ARCH) {
            ("linux", "x86_64") => Some("amd64"),
            ("linux", "aarch64") => Some("arm64"),
            _ => None,
        };
        let pins = CONDA_PINS.map(|(package, version, rest, sha256)| Pin {
            package,
            version,
            file: format!("{package}-{version}-{rest}"),
            sha256: sha256.to_owned(),
        });
        Self { architecture, pins: pins.into() }
    }

    /// The downloads that supply all of `missing`, or why there are none.
    pub fn plan(&self, missing: &[Tool], kubernetes: KubernetesVersion, sources: &Sources) -> Result<Vec<Job>, String> {
        if *sources == Sources::default() {
            return Err("downloads are switched off (GARBOARD_PROGRAMS_FROM=none)".to_owned());
        }
        let architecture = self.architecture.ok_or("downloads exist only for Linux on amd64 and arm64")?;
        let mut jobs: Vec<Job> = Vec::new();
        for &program in missing {
            let conda = sources.conda_forge.as_ref().and_then(|via| self.conda_package(program, kubernetes, via));
            let maker = sources.makers.as_ref().map(|via| makers_package(program, kubernetes, architecture, via));
            let mut packages = conda.into_iter().chain(maker);
            let package = packages.next().ok_or_else(|| {
                format!(
                    "conda-forge has no pinned {architecture} build of {program} for Kubernetes {kubernetes}, \
                     and GARBOARD_PROGRAMS_FROM or the mirror settings rule out the makers' downloads"
                )
            })?;
            match jobs.iter_mut().find(|job| job.package.file == package.file) {
                Some(job) => {
                    job.package.members.extend(package.members);
                    job.fallback.extend(packages);
                }
                None => jobs.push(Job { package, fallback: packages.collect() }),
            }
        }
        Ok(jobs)
    }

    fn conda_package(&self, program: Tool, kubernetes: KubernetesVersion, via: &Via) -> Option<Package> {
        if self.architecture != Some("amd64") {
            return None;
        }
        let wanted = program.family().is_kubernetes().then(|| release(program, kubernetes).to_string());
        let pin = self.pins.iter().find(|pin| {
            pin.package == program.conda_package() && wanted.as_ref().is_none_or(|wanted| wanted == pin.version)
        })?;
        let base = match via {
            Via::Internet => CONDA_FORGE,
            Via::Mirror(base) => base,
        };
        Some(Package {
            label: format!("{} {}", pin.package, pin.version),
            folder: format!("{base}/linux-64"),
            file: pin.file.clone(),
            checksum: Checksum::Pinned(pin.sha256.clone()),
            format: if pin.file.ends_with(".conda") { Format::Conda } else { Format::TarBz2 },
            members: vec![(program, format!("bin/{program}"))],
        })
    }
}

/// The release to take a Kubernetes program from. Only servers must have the requested patch version.
fn release(program: Tool, kubernetes: KubernetesVersion) -> Version {
    match program.family() {
        Family::KubernetesServer => kubernetes.release_to_install(),
        _ => kubernetes.without_patch().release_to_install(),
    }
}

fn makers_package(program: Tool, kubernetes: KubernetesVersion, architecture: &str, via: &Via) -> Package {
    // A mirror has one folder for each maker's host.
    let base = match via {
        Via::Internet => "https:/",
        Via::Mirror(base) => base,
    };
    match program.family() {
        Family::Etcd => {
            let stem = format!("etcd-v{MAKERS_ETCD}-linux-{architecture}");
            Package {
                label: format!("{program} {MAKERS_ETCD}"),
                folder: format!("{base}/github.com/etcd-io/etcd/releases/download/v{MAKERS_ETCD}"),
                file: format!("{stem}.tar.gz"),
                checksum: Checksum::Published("SHA256SUMS".to_owned()),
                format: Format::TarGz,
                members: vec![(program, format!("{stem}/{program}"))],
            }
        }
        Family::KubernetesServer | Family::KubernetesClient => {
            let version = release(program, kubernetes);
            Package {
                label: format!("{program} {version}"),
                folder: format!("{base}/dl.k8s.io/release/v{version}/bin/linux/{architecture}"),
                file: program.to_string(),
                checksum: Checksum::Published(format!("{program}.sha256")),
                format: Format::Bare,
                members: vec![(program, program.to_string())],
            }
        }
        Family::Coredns => {
            let file = format!("coredns_{MAKERS_COREDNS}_linux_{architecture}.tgz");
            Package {
                label: format!("{program} {MAKERS_COREDNS}"),
                folder: format!("{base}/github.com/coredns/coredns/releases/download/v{MAKERS_COREDNS}"),
                checksum: Checksum::Published(format!("{file}.sha256")),
                file,
                format: Format::TarGz,
                members: vec![(program, program.to_string())],
            }
        }
        Family::Helm => {
            let file = format!("helm-v{MAKERS_HELM}-linux-{architecture}.tar.gz");
            Package {
                label: format!("{program} {MAKERS_HELM}"),
                folder: format!("{base}/get.helm.sh"),
                checksum: Checksum::Published(format!("{file}.sha256sum")),
                file,
                format: Format::TarGz,
                members: vec![(program, format!("linux-{architecture}/{program}"))],
            }
        }
        Family::OpenshiftClient => {
            let platform = if architecture == "amd64" { "linux".to_owned() } else { format!("linux-{architecture}") };
            Package {
                label: format!("{program} {MAKERS_OC}"),
                folder: format!("{base}/mirror.openshift.com/pub/openshift-v4/clients/ocp/{MAKERS_OC}"),
                file: format!("openshift-client-{platform}-{MAKERS_OC}.tar.gz"),
                checksum: Checksum::Published("sha256sum.txt".to_owned()),
                format: Format::TarGz,
                members: vec![(program, program.to_string())],
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(architecture: &'static str, kubernetes: &str, makers: Option<Via>) -> Result<Vec<Package>, String> {
        let catalog = Catalog { architecture: Some(architecture), ..Catalog::for_this_machine() };
        let sources = Sources { conda_forge: Some(Via::Internet), makers };
        let jobs = catalog.plan(&Tool::FOR_CLUSTERS, kubernetes.parse().unwrap(), &sources)?;
        Ok(jobs.into_iter().map(|job| job.package).collect())
    }

    #[test]
    fn every_supported_version_is_pinned_in_four_packages() {
        for kubernetes in KubernetesVersion::supported() {
            assert_eq!(plan("amd64", &kubernetes.to_string(), None).unwrap().len(), 4);
        }
    }

    #[test]
    fn so_are_the_node_programs_and_helm_in_three() {
        let catalog = Catalog { architecture: Some("amd64"), ..Catalog::for_this_machine() };
        let sources = Sources { conda_forge: Some(Via::Internet), makers: None };
        let wanted = [&Tool::FOR_NODES[..], &[Tool::Helm]].concat();
        for kubernetes in KubernetesVersion::supported() {
            assert_eq!(catalog.plan(&wanted, kubernetes, &sources).unwrap().len(), 3);
        }
    }

    #[test]
    fn another_patch_takes_only_the_servers_from_their_maker() {
        let packages = plan("amd64", "1.34.1", Some(Via::Internet)).unwrap();
        let unpinned = packages.iter().filter(|package| matches!(package.checksum, Checksum::Published(_)));
        let labels: Vec<_> = unpinned.map(|package| &package.label).collect();
        assert_eq!(labels, ["kube-apiserver 1.34.1", "kube-controller-manager 1.34.1", "kube-scheduler 1.34.1"]);
        assert!(plan("amd64", "1.34.1", None).unwrap_err().contains("no pinned amd64 build of kube-apiserver"));
    }

    #[test]
    fn arm64_comes_from_the_makers() {
        let packages = plan("arm64", "1.33", Some(Via::Internet)).unwrap();
        let urls: Vec<_> = packages.iter().map(|package| format!("{}/{}", package.folder, package.file)).collect();
        assert_eq!(urls[0], "https://github.com/etcd-io/etcd/releases/download/v3.6.5/etcd-v3.6.5-linux-arm64.tar.gz");
        assert_eq!(urls[1], "https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/kube-apiserver");
        assert!(urls[5].ends_with("/clients/ocp/4.20.10/openshift-client-linux-arm64-4.20.10.tar.gz"), "{}", urls[5]);
    }
}
