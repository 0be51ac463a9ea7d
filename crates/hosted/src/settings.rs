//! A HostedCluster and the objects that it names, checked.

use garboard_api::hypershift::{EtcdStorage, HostedCluster, PublishingStrategy};
use garboard_cloud::Provider;
use garboard_release::install_config::InstallConfig;
use jiff::SignedDuration;
use serde_json::Value;

use crate::credentials::{Life, Pair};
use crate::object::{Id, Kind, Live};
use crate::{LOCAL_CLOUD, annotation, claim, guest};

pub(crate) const PULL_SECRET_KEY: &str = ".dockerconfigjson";
pub(crate) const TRUST_BUNDLE_KEY: &str = "ca-bundle.crt";
pub(crate) const SSH_KEY: &str = "id_rsa.pub";
pub(crate) const CLOUD_CONFIG_KEY: &str = "cloud.conf";
const MOST_NAMED_CERTIFICATES: usize = 32;

/// Why a cluster, or a change to it, cannot be had. Whatever runs is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The condition that it makes False.
    pub condition: &'static str,
    /// That condition's reason.
    pub reason: &'static str,
    /// The cause and the next step.
    pub message: String,
}

impl Fault {
    pub(crate) fn new(condition: &'static str, reason: &'static str, message: impl Into<String>) -> Self {
        Self { condition, reason, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new("ValidConfiguration", "InvalidConfiguration", message)
    }
}

/// A serving certificate that the owner brings.
pub(crate) struct NamedCertificate {
    pub names: Vec<String>,
    pub pair: Pair,
    /// What a client has to trust for it.
    pub trust: String,
}

/// A cluster that can be hosted. It holds secrets, so it has no `Debug`.
pub struct Settings<'a> {
    /// The object.
    pub cluster: &'a HostedCluster,
    /// The text of its pull secret.
    pub pull_secret: String,
    /// Its additional certificate authorities.
    pub trust_bundle: Option<String>,
    /// How long its certificates last.
    pub life: Life,
    pub(crate) ssh_key: Option<String>,
    pub(crate) config: InstallConfig,
    pub(crate) publishing: &'a PublishingStrategy,
    /// Absent if it is in the shared etcd.
    pub(crate) storage: Option<&'a EtcdStorage>,
    pub(crate) provider: Option<&'static Provider>,
    /// The files of a real cloud's controller, as a Secret stores them.
    pub(crate) cloud_files: Value,
    pub(crate) named: Vec<NamedCertificate>,
}

/// The objects beside a cluster that its spec names.
struct References {
    pull_secret: Id,
    trust_bundle: Option<Id>,
    ssh_key: Option<Id>,
    cloud_config: Option<Id>,
    named: Vec<(Value, Id)>,
}

impl References {
    fn of(cluster: &HostedCluster) -> Self {
        let (spec, (namespace, name)) = (&cluster.spec, claim::key(cluster));
        let named =
            |kind, holder: &Value| Some(Id::new(kind, namespace, holder["name"].as_str().filter(|it| !it.is_empty())?));
        let field = |kind, field: &str| named(kind, spec.extra.get(field)?);
        let certificates = spec
            .extra
            .get("configuration")
            .and_then(|it| it["apiServer"]["servingCerts"]["namedCertificates"].as_array());
        let certificate =
            |entry: &Value| Some((entry["names"].clone(), named(Kind::SECRET, &entry["servingCertificate"])?));
        let has_real_cloud = spec.platform.type_ != LOCAL_CLOUD && Provider::of_type(&spec.platform.type_).is_some();
        Self {
            pull_secret: Id::new(Kind::SECRET, namespace, &spec.pull_secret.name),
            trust_bundle: field(Kind::CONFIG_MAP, "additionalTrustBundle"),
            ssh_key: field(Kind::SECRET, "sshKey"),
            cloud_config: has_real_cloud.then(|| Id::new(Kind::SECRET, namespace, &format!("{name}-cloud-config"))),
            named: certificates
                .into_iter()
                .flatten()
                .filter_map(certificate)
                .take(MOST_NAMED_CERTIFICATES + 1)
                .collect(),
        }
    }
}

impl<'a> Settings<'a> {
    /// The objects that [`check`](Self::check) reads.
    pub fn references(cluster: &HostedCluster) -> Vec<Id> {
        let References { pull_secret, trust_bundle, ssh_key, cloud_config, named } = References::of(cluster);
        // Any other is reported as missing. The API server would take a slash for a subresource, and refuse the request.
        let is_possible = |id: &Id| {
            id.name.starts_with(|it: char| it.is_ascii_alphanumeric())
                && id.name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it))
        };
        let single = [Some(pull_secret), trust_bundle, ssh_key, cloud_config].into_iter().flatten();
        single.chain(named.into_iter().map(|(_, id)| id)).filter(is_possible).collect()
    }

    /// Checks a cluster that has its IDs.
    pub fn check(cluster: &'a HostedCluster, live: &Live) -> Result<Self, Fault> {
        let references = References::of(cluster);
        let file = |id: &Id, key: &str| {
            live.text(id, key).ok_or_else(|| format!("{id} is missing or has no key {key}; create it"))
        };
        let optional = |id: &Option<Id>, key| id.as_ref().map(|id| file(id, key)).transpose().map_err(Fault::invalid);
        let pull_secret = file(&references.pull_secret, PULL_SECRET_KEY).and_then(|text| {
            let is_sound = serde_json::from_str::<Value>(&text).is_ok_and(|it| it["auths"].is_object());
            is_sound
                .then_some(text)
                .ok_or_else(|| format!("{} holds no JSON with `auths`; correct it", references.pull_secret))
        });
        let cloud_files =
            references.cloud_config.map(|id| file(&id, CLOUD_CONFIG_KEY).map(|_| live.get(&id)["data"].clone()));
        if references.named.len() > MOST_NAMED_CERTIFICATES {
            return Err(Fault::invalid(format!(
                "there are more than {MOST_NAMED_CERTIFICATES} namedCertificates; remove some"
            )));
        }
        let named = references.named.iter().map(|(names, id)| {
            let pair = Pair { certificate: file(id, "tls.crt")?, key: file(id, "tls.key")? };
            named_certificate(names, pair, live.text(id, "ca.crt")).map_err(|cause| format!("{id}: {cause}"))
        });
        Ok(Self {
            cluster,
            provider: provider(cluster)?,
            config: guest::install_config(cluster).map_err(Fault::invalid)?,
            publishing: publishing(cluster).map_err(Fault::invalid)?,
            storage: storage(cluster).map_err(Fault::invalid)?,
            life: life(cluster).map_err(Fault::invalid)?,
            pull_secret: pull_secret.map_err(|cause| Fault::new("ValidReleaseImage", "SecretNotFound", cause))?,
            trust_bundle: optional(&references.trust_bundle, TRUST_BUNDLE_KEY)?,
            ssh_key: optional(&references.ssh_key, SSH_KEY)?,
            cloud_files: (cloud_files.transpose())
                .map_err(|cause| Fault::new("PlatformCredentialsFound", "PlatformCredentialsNotFound", cause))?
                .unwrap_or_default(),
            named: named.collect::<Result<_, String>>().map_err(Fault::invalid)?,
        })
    }

    pub(crate) fn is_highly_available(&self) -> bool {
        is_highly_available(self.cluster)
    }

    /// Whether its etcd starts from a snapshot.
    pub fn has_snapshot(&self) -> bool {
        self.storage.is_some_and(|storage| !storage.restore_snapshot_url.is_empty())
    }

    pub(crate) fn has_local_cloud(&self) -> bool {
        self.cluster.spec.platform.type_ == LOCAL_CLOUD
    }
}

fn is_highly_available(cluster: &HostedCluster) -> bool {
    cluster.spec.controller_availability_policy.as_deref() != Some("SingleReplica")
}

fn provider(cluster: &HostedCluster) -> Result<Option<&'static Provider>, Fault> {
    match (cluster.spec.platform.type_.as_str(), Provider::of_type(&cluster.spec.platform.type_)) {
        (_, Some(provider)) => Ok(Some(provider)),
        ("None" | "Agent", _) => Ok(None),
        (other, _) => {
            let message = format!("there is no cloud controller for the platform {other:?}; use None");
            Err(Fault::new("SupportedHostedCluster", "UnsupportedHostedCluster", message))
        }
    }
}

fn publishing(cluster: &HostedCluster) -> Result<&PublishingStrategy, String> {
    let strategies = cluster.spec.services.iter().map(|entry| &entry.service_publishing_strategy);
    let names =
        strategies.flat_map(|it| it.load_balancer.iter().chain(&it.route)).filter_map(|it| it.hostname.as_ref());
    if let Some(name) = names.clone().find(|name| names.clone().filter(|other| other == name).count() > 1) {
        return Err(format!("two services have the hostname {name}; create the cluster again with one for each"));
    }
    let entry = cluster.spec.services.iter().find(|entry| entry.service == "APIServer");
    let strategy = entry.map(|entry| &entry.service_publishing_strategy);
    strategy
        .filter(|strategy| ["NodePort", "LoadBalancer"].contains(&strategy.type_.as_str()))
        .ok_or_else(|| "APIServer must be published as NodePort or LoadBalancer; create the cluster again".into())
}

fn storage(cluster: &HostedCluster) -> Result<Option<&EtcdStorage>, String> {
    let managed = cluster.spec.etcd.as_ref().and_then(|etcd| etcd.managed.as_ref());
    let managed = managed.ok_or("etcd.managementType must be Managed; create the cluster again")?;
    if !crate::shared::is_tenant(cluster) {
        Ok(Some(&managed.storage))
    } else if is_highly_available(cluster) {
        Err("the shared etcd has one member; create the cluster again as SingleReplica, or with its own etcd".into())
    } else if !managed.storage.restore_snapshot_url.is_empty() {
        Err("a snapshot cannot be restored into the shared etcd; create the cluster again with its own".into())
    } else {
        Ok(None)
    }
}

fn life(cluster: &HostedCluster) -> Result<Life, String> {
    let mut life = Life::default();
    if let Some(text) = annotation(cluster, "certificate-validity") {
        let allowed = SignedDuration::from_mins(1)..=SignedDuration::from_hours(87_600);
        let validity = text.parse().ok().filter(|validity| allowed.contains(validity));
        life.validity = validity.ok_or("the annotation certificate-validity must be a time from 1m to 87600h")?;
    }
    if let Some(text) = annotation(cluster, "certificate-renewal") {
        let share = text.parse().ok().filter(|share| (0.01..=0.9).contains(share));
        life.renewal = share.ok_or("the annotation certificate-renewal must be a fraction from 0.01 to 0.9")?;
    }
    Ok(life)
}

fn named_certificate(names: &Value, pair: Pair, authority: Option<String>) -> Result<NamedCertificate, String> {
    let names =
        Vec::from_iter(names.as_array().into_iter().flatten().map(|name| name.as_str().unwrap_or_default().to_owned()));
    let is_host =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    let is_usable = |name: &&String| {
        is_host(name.strip_prefix("*.").unwrap_or(name)) && !crate::credentials::OWN_NAMES.contains(&name.as_str())
    };
    if let Some(name) = names.iter().find(|name| !is_usable(name)) {
        return Err(format!("{name:?} is no DNS name, or one that the control plane itself uses; remove it"));
    }
    let trust = certificates_in(&format!("{}{}", pair.certificate, authority.unwrap_or_default()));
    if trust.is_empty() || !pair.key.contains("PRIVATE KEY-----") {
        return Err("tls.crt and tls.key must be in PEM".into());
    }
    // Trusting its issuers, if they are given, spares every client a change when it is renewed.
    let trust = trust.get(1..).filter(|issuers| !issuers.is_empty()).unwrap_or(&trust).concat();
    Ok(NamedCertificate { names, pair, trust })
}

/// Some tools keep the key in the same file, and this goes to every pod.
fn certificates_in(pem: &str) -> Vec<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    pem.split(BEGIN).skip(1).filter_map(|rest| Some(format!("{BEGIN}{}{END}\n", rest.split_once(END)?.0))).collect()
}
