//! Reads the images that a release is made of.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use garboard_release::Payload;
use garboard_release::assembly::Finding;

use super::remote::Remote;
use super::{Error, Fault};
use crate::programs::Progress;
use crate::registry::{Access, Reference};

const AT_ONCE: usize = 4;

/// What the registries have, in the order of `images`. Layers are read only of operators, and of those marked `true`.
pub async fn look_up(
    access: &Access,
    images: &[(Reference, bool)],
    progress: &dyn Progress,
) -> Result<Vec<Finding>, Error> {
    let remote = &Remote::new(access, progress);
    stream::iter(images)
        .map(|(image, is_wanted)| finding(remote, image, *is_wanted))
        .buffered(AT_ONCE)
        .try_collect()
        .await
}

async fn finding(remote: &Remote<'_>, image: &Reference, is_wanted: bool) -> Result<Finding, Error> {
    let mut pull = remote.resolve(image).await?;
    let mut found = Finding { pinned: pull.pinned().to_string(), labels: BTreeMap::new(), files: Vec::new() };
    let outline = match pull.outline().await {
        // An operand may be for other machines than the one that builds the release.
        Err(Error::Refused { fault: Fault::Platform(_), .. }) => return Ok(found),
        other => other?,
    };
    found.labels = outline.labels();
    if is_wanted || found.is_operator() {
        let tree = pull.unpack(&outline, &[Payload::TEMPLATES]).await?;
        found.files =
            tree.files(Payload::TEMPLATES, Payload::includes, remote.limits).map_err(Error::refusing(image))?;
    }
    Ok(found)
}
