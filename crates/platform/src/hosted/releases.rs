//! Reads the releases that a cluster and its pools name, beside the passes.

use std::collections::BTreeMap;
use std::sync::Arc;

use garboard_cluster::Management;
use garboard_hosted::release::{Pinned, refusal};
use garboard_hosted::{Fault, Settings};
use garboard_images::registry::{AuthFile, Reference};
use garboard_images::release::{Fetched, Silent, parcel};
use garboard_release::{Profile, Release};
use tokio::sync::Notify;

use crate::errand::Errand;
use crate::pulls;

pub(super) struct Read {
    pub pinned: Pinned,
    /// Its files, if they were asked for.
    pub parcel: Vec<u8>,
}

/// An image, and whether its files are needed.
type Subject = (String, bool);
/// A pull secret and a trust bundle.
type Access = (String, Option<String>);

pub(super) struct Releases {
    news: Arc<Notify>,
    errands: BTreeMap<Subject, Errand<Access, Read, Fault>>,
    asked: Vec<Subject>,
}

impl Releases {
    pub fn new(news: &Arc<Notify>) -> Self {
        Self { news: news.clone(), errands: BTreeMap::new(), asked: Vec::new() }
    }

    /// The latest outcome, if there is one yet.
    pub fn ask(
        &mut self,
        management: &Management,
        settings: &Settings<'_>,
        subject: Subject,
    ) -> Option<Arc<Result<Read, Fault>>> {
        self.asked.push(subject.clone());
        let errand = self.errands.entry(subject.clone()).or_insert_with(|| Errand::new(&self.news, None));
        let (management, access) = (management.clone(), (settings.pull_secret.clone(), settings.trust_bundle.clone()));
        errand.ask(access, move |access| read(management.clone(), subject.clone(), access))
    }

    /// Drops those that have not been asked for since the last call.
    pub fn forget_others(&mut self) {
        let asked = std::mem::take(&mut self.asked);
        self.errands.retain(|subject, _| asked.contains(subject));
    }
}

/// Through the management cluster's mirrors, but never with its pull secret.
async fn read(
    management: Management,
    (image, keeps_files): Subject,
    (pull_secret, trust): Access,
) -> Result<Read, Fault> {
    let refused = |error: &dyn std::fmt::Display| refusal(error.to_string());
    let reference: Reference = image.parse().map_err(|error| refused(&error))?;
    let mut access = pulls::access(management.client()).await;
    access.auth = AuthFile::parse(pull_secret.as_bytes()).0;
    if trust.is_some_and(|bundle| !access.trust.add(&bundle)) {
        tracing::warn!("the additionalTrustBundle for {image} has a damaged certificate");
    }
    let Fetched { pinned, payload } =
        Fetched::afresh(&access, &reference, &Silent).await.map_err(|error| refused(&error))?;
    let load = move || {
        let release = Release::load_image(&payload, Profile::IbmCloudManaged, &pinned.to_string())
            .map_err(|error| refused(&error))?;
        let parcel = if keeps_files { parcel(&payload).map_err(|error| refused(&error))? } else { Vec::new() };
        Ok(Read { pinned: Pinned::new(&image, &release, parcel.len())?, parcel })
    };
    tokio::task::spawn_blocking(load).await.map_err(|error| refused(&error))?
}
