//! `garboard hosted release`: a control plane's images, for a management cluster that cannot assemble its own.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use garboard_hosted::release::GARBOARD;
use garboard_images::oci::OwnImage;
use garboard_images::programs::KubernetesVersion;
use garboard_images::registry::{Access, Reference};
use garboard_images::release::Packed;
use garboard_release::assembly::{Findings, Order};
use garboard_supervisor::PlaneImage;
use serde_json::json;

use crate::output::{self, Output};
use crate::registries::Registries;
use crate::{BadInput, place, progress};

#[derive(Args)]
pub struct Release {
    /// The release's name, with a tag. Its images go into the same repository, as TAG-etcd and so on.
    #[arg(long, value_name = "NAME")]
    push: Reference,
    /// The version of Kubernetes: 1.33 or 1.34 [default: the one at hand, else 1.34].
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<KubernetesVersion>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

impl Release {
    pub async fn run(self) -> Result<()> {
        let (name, progress) = (&self.push, progress::Downloads::default());
        ensure!(name.digest().is_none(), BadInput::because("--push takes a name with a tag, and no digest"));
        let access = self.registries.access([name], None)?;
        let (busybox, programs, coredns) = place::with_finder(async |finder| {
            let busybox = finder.busybox()?;
            Ok((busybox, finder.ensure(self.kubernetes, &progress).await?, finder.ensure_coredns(&progress).await?))
        })
        .await?;

        let own = Packed::of_recipe(&OwnImage::of(&std::env::current_exe()?).recipe(OwnImage::NAME))?;
        let mut images = BTreeMap::from([self.push_part(&access, GARBOARD, own).await?]);
        for image in PlaneImage::servers(&programs, &busybox).await?.into_iter().chain([PlaneImage::dns(&coredns)]) {
            images.extend([self.push_part(&access, image.entry, image.with_recipe(Packed::of_recipe)?).await?]);
        }

        let version = programs.kubernetes().openshift();
        let order = Order { version: Some(version.clone()), images: images.clone(), ..Order::default() };
        let packed = Packed::new(&order.assemble(&Findings::new())?.payload, &version.to_string())?;
        packed.push(&access, name, &progress).await?;
        let image = format!("{}@{}", name.repository, packed.digest());
        self.output.print(&json!({ "version": version, "image": image, "images": images }), |_| format!("{image}\n"))
    }

    /// Gives its entry in the release's table.
    async fn push_part(&self, access: &Access, entry: &str, packed: Packed) -> Result<(String, String)> {
        let tagged: Reference = format!("{}-{entry}", self.push).parse().map_err(BadInput::because)?;
        output::note(format_args!("Pushing {tagged}"));
        packed.push(access, &tagged, &progress::Downloads::default()).await?;
        Ok((entry.into(), format!("{}@{}", tagged.repository, packed.digest())))
    }
}
