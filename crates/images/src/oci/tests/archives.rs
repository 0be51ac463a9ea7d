//! Writes archives for the tests, and reads back what Garboard writes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use crate::oci::Image;
use crate::oci::documents::{CONFIG, IMAGE_NAME, INDEX, LAYER, MANIFEST};
use crate::oci::limits::Limits;
use crate::oci::normalize::normalize_within;
use crate::oci::platform::Platform;

pub const FOREIGN: &str = "mips64le";

pub fn here() -> String {
    Platform::of_this_machine().architecture
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub fn blob_path(digest: &Value) -> String {
    format!("blobs/{}", digest.as_str().unwrap().replace(':', "/"))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn layer(text: &str) -> Vec<u8> {
    Archive::default().with("file", text).tar()
}

pub fn config(architecture: &str, layers: &[&[u8]]) -> Vec<u8> {
    let diff_ids: Vec<_> = layers.iter().map(|layer| digest(layer)).collect();
    json!({"architecture": architecture, "os": "linux", "rootfs": {"diff_ids": diff_ids}}).to_string().into()
}

pub fn annotated(descriptor: &Value, key: &str, value: &str) -> Value {
    let mut descriptor = descriptor.clone();
    descriptor["annotations"][key] = value.into();
    descriptor
}

pub fn named(descriptor: &Value, name: &str) -> Value {
    annotated(descriptor, IMAGE_NAME, name)
}

pub fn on(architecture: &str, mut descriptor: Value) -> Value {
    descriptor["platform"] = json!({"architecture": architecture, "os": "linux"});
    descriptor
}

#[derive(Clone, Default)]
pub struct Archive {
    pub files: BTreeMap<String, Vec<u8>>,
    pub links: Vec<(EntryType, String, String)>,
}

impl Archive {
    pub fn with(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), contents.into());
        self
    }

    pub fn blob(&mut self, media_type: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let bytes = bytes.into();
        let descriptor = json!({"mediaType": media_type, "digest": digest(&bytes), "size": bytes.len()});
        self.files.insert(blob_path(&descriptor["digest"]), bytes);
        descriptor
    }

    pub fn image(&mut self, architecture: &str, text: &str) -> Value {
        let config = self.blob(CONFIG, config(architecture, &[&layer(text)]));
        let layer = self.blob(&format!("{LAYER}+gzip"), gzip(&layer(text)));
        self.blob(MANIFEST, format!("{:#}", json!({"schemaVersion": 2, "config": config, "layers": [layer]})))
    }

    pub fn index(&mut self, children: &[Value]) -> Value {
        self.blob(INDEX, json!({"manifests": children}).to_string())
    }

    pub fn listing(self, entries: &[Value]) -> Self {
        self.with("oci-layout", "{}").with("index.json", json!({"manifests": entries}).to_string())
    }

    /// An OCI archive of `web:1`.
    pub fn web(architecture: &str) -> Self {
        let mut archive = Self::default();
        let image = archive.image(architecture, "web");
        archive.listing(&[named(&image, "web:1")])
    }

    /// `web:1` as `docker save` wrote it before version 25.
    pub fn docker(architecture: &str) -> Self {
        let config = config(architecture, &[&layer("web")]);
        let path = format!("{}.json", &digest(&config)[7..]);
        let list = json!([{"Config": path, "RepoTags": ["web:1"], "Layers": ["a/layer.tar"]}]);
        Self::default().with(&path, config).with("a/layer.tar", layer("web")).with("manifest.json", list.to_string())
    }

    pub fn tar(&self) -> Vec<u8> {
        self.tar_under("")
    }

    /// Names go in unchecked, so that `./` stays.
    pub fn tar_under(&self, prefix: &str) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        let files = self.files.iter().map(|(path, bytes)| (EntryType::Regular, path, "", &bytes[..]));
        let links = self.links.iter().map(|(kind, path, target)| (*kind, path, target.as_str(), &[][..]));
        for (kind, path, target, bytes) in links.chain(files) {
            let (mut header, path) = (Header::new_gnu(), format!("{prefix}{path}"));
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(kind);
            header.set_size(bytes.len() as u64);
            header.set_cksum();
            builder.append(&header, bytes).unwrap();
        }
        builder.into_inner().unwrap()
    }
}

pub fn untar(bytes: &[u8]) -> BTreeMap<String, (Header, Vec<u8>)> {
    let mut archive = tar::Archive::new(bytes);
    let entries = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut contents = Vec::new();
        entry.read_to_end(&mut contents).unwrap();
        (entry.path().unwrap().to_str().unwrap().to_owned(), (entry.header().clone(), contents))
    });
    entries.collect()
}

/// Checks that `archive` holds `images`, whole, in both formats. Returns each one's configuration and layers.
pub fn inspect(archive: &[u8], images: &[Image]) -> Vec<(Value, Vec<Vec<u8>>)> {
    let files = untar(archive);
    let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let blob = |descriptor: &Value| {
        let bytes = files[&blob_path(&descriptor["digest"])].1.clone();
        assert_eq!((&descriptor["digest"], &descriptor["size"]), (&json!(digest(&bytes)), &json!(bytes.len())));
        bytes
    };
    assert_eq!(parse(&files["oci-layout"].1), json!({"imageLayoutVersion": "1.0.0"}));
    let (index, docker) = (parse(&files["index.json"].1), parse(&files["manifest.json"].1));
    let mut entries = index["manifests"].as_array().unwrap().iter();
    let image = |(image, docker): (&Image, &Value)| {
        let mut manifest = Value::Null;
        for name in &image.names {
            let entry = entries.next().unwrap();
            assert_eq!((&entry["annotations"][IMAGE_NAME], &entry["digest"]), (&json!(name), &json!(image.digest)));
            manifest = parse(&blob(entry));
        }
        let layers = manifest["layers"].as_array().unwrap();
        let paths: Vec<_> = layers.iter().map(|layer| blob_path(&layer["digest"])).collect();
        let tags: Vec<_> = image.names.iter().filter(|name| !name.contains('@')).collect();
        assert_eq!(docker, &json!({"Config": blob_path(&json!(image.id)), "RepoTags": tags, "Layers": paths}));
        (parse(&blob(&manifest["config"])), layers.iter().map(blob).collect())
    };
    let found: Vec<_> = images.iter().zip(docker.as_array().unwrap()).map(image).collect();
    assert_eq!((found.len(), entries.next()), (images.len(), None));
    found
}

/// Also checks that success leaves one sound archive, and failure nothing at all.
pub fn load_within(limits: Limits, archive: &[u8], name: Option<&str>) -> Result<Vec<Image>, String> {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.tar");
    let outcome = normalize_within(limits, archive, name, &out);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), usize::from(outcome.is_ok()));
    let images = outcome.map_err(|error| {
        assert!(error.is_bad_input(), "{error}");
        error.to_string()
    })?;
    inspect(&fs::read(out).unwrap(), &images);
    Ok(images)
}

pub fn load(archive: &[u8]) -> Result<Vec<Image>, String> {
    load_within(Limits::default(), archive, None)
}
