//! `install --static-pod`.

use std::path::Path;

use anyhow::Result;
use garboard_api::yaml;
use garboard_host::files;
use garboard_install::Installation;
use garboard_install::workloads::{self, STATIC_TOKEN};
use garboard_release::NAMESPACE;
use k8s_openapi::api::core::v1::Secret;

use super::settle::Settling;
use crate::output;

/// Lays the folder out as `/etc/kubernetes` is.
pub async fn write(settling: &mut Settling<'_>, installation: &Installation, folder: &Path) -> Result<()> {
    let (target, mut data) = (settling.target, None);
    let token = async || {
        let secret = target.get(("v1", "Secret"), NAMESPACE, STATIC_TOKEN).await?;
        data =
            secret.and_then(|it| serde_json::from_value::<Secret>(it).ok()?.data).filter(|it| it.contains_key("token"));
        Ok(data.is_none().then(|| format!("the controller manager has put no token in Secret {STATIC_TOKEN}")))
    };
    settling.until(token).await?;
    let credential = data.into_iter().flatten().filter(|(name, _)| ["ca.crt", "token"].contains(&name.as_str()));
    let pod = ("manifests/garboard-base.yaml".into(), yaml::write(&workloads::static_base(installation))?.into_bytes());
    for (name, bytes) in credential.map(|(name, bytes)| (format!("garboard/{name}"), bytes.0)).chain([pod]) {
        let path = folder.join(name);
        path.parent().map(files::create_folder).transpose()?;
        files::write(&path, &bytes)?;
    }
    output::note(format_args!(
        "Copy what is in {} into /etc/kubernetes on each node that is to run base.",
        folder.display()
    ));
    Ok(())
}
