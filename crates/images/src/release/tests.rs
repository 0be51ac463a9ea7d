mod fetching;
mod layers;
mod mock;

use garboard_release::File;
use tar::{Builder, EntryType};

use crate::oci::header;

/// A tar file. Each entry is `path=content`, `path -> target` or, for a hard link, `path => target`, unchecked.
fn tar(entries: &[&str]) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for entry in entries {
        let kinds = [(" -> ", EntryType::Symlink), (" => ", EntryType::Link), ("=", EntryType::Regular)];
        let ((path, rest), kind) =
            kinds.iter().find_map(|(sign, kind)| Some((entry.split_once(sign)?, *kind))).unwrap();
        let (content, target) = if kind.is_file() { (rest, "") } else { ("", rest) };
        let mut header = header(kind, 0o644, content.len() as u64);
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn listing(files: &[File]) -> String {
    Vec::from_iter(files.iter().map(|file| format!("{}={}", file.name, String::from_utf8_lossy(&file.bytes)))).join(" ")
}
