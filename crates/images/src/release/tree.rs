//! The wanted folders of an image, as its layers leave them.

use std::collections::BTreeMap;

use garboard_release::File;

use super::Fault;
use super::layer::Changes;
use super::limits::Limits;

#[derive(Clone, Debug)]
pub(super) enum Item {
    File(Vec<u8>),
    /// To another path of the same folder.
    Link(String),
}

impl Item {
    fn size(&self) -> u64 {
        match self {
            Self::File(bytes) => bytes.len() as u64,
            Self::Link(target) => target.len() as u64,
        }
    }
}

/// Items by their paths from the root.
#[derive(Debug, Default)]
pub(super) struct Tree {
    items: BTreeMap<String, Item>,
    bytes: u64,
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&Item> {
        self.items.get(path)
    }

    pub fn insert(&mut self, path: String, item: Item, limits: Limits) -> Result<(), Fault> {
        self.remove(&path);
        self.bytes += path.len() as u64 + item.size();
        self.items.insert(path, item);
        Self::check_size(self.bytes, limits).and(Self::check_count(self.items.len(), limits))
    }

    fn remove(&mut self, path: &str) {
        self.bytes -= self.items.remove(path).map_or(0, |item| path.len() as u64 + item.size());
    }

    pub fn check_count(count: usize, limits: Limits) -> Result<(), Fault> {
        if count > limits.files { Err(Fault::TooLarge(format!("more than {} files", limits.files))) } else { Ok(()) }
    }

    fn check_size(bytes: u64, limits: Limits) -> Result<(), Fault> {
        if bytes > limits.kept_bytes { Err(Fault::over("manifests", limits.kept_bytes)) } else { Ok(()) }
    }

    /// Lays the next layer over it.
    pub fn apply(&mut self, Changes { removed, added }: Changes, limits: Limits) -> Result<(), Fault> {
        for path in removed {
            let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
            let below: Vec<String> = self.below(&prefix).map(|(name, _)| format!("{prefix}{name}")).collect();
            below.iter().chain([&path]).for_each(|path| self.remove(path));
        }
        added.items.into_iter().try_for_each(|(path, item)| self.insert(path, item, limits))
    }

    fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Item)> {
        self.items.range(prefix.to_owned()..).map_while(move |(path, item)| Some((path.strip_prefix(prefix)?, item)))
    }

    /// The `wanted` files directly in `folder`, in the order of their names. A link reads as its target.
    pub fn files(&self, folder: &str, wanted: fn(&str) -> bool, limits: Limits) -> Result<Vec<File>, Fault> {
        let (prefix, mut files, mut total) = (format!("{folder}/"), Vec::new(), 0);
        for (name, item) in self.below(&prefix).filter(|(name, _)| !name.contains('/') && wanted(name)) {
            let next = |item: &&Item| if let Item::Link(target) = item { self.items.get(target) } else { None };
            let Some(Item::File(bytes)) = std::iter::successors(Some(item), next).take(limits.depth).last() else {
                return Err(Fault::Malformed(format!("the link {:?} leads to no file", format!("{prefix}{name}"))));
            };
            total += bytes.len() as u64;
            Self::check_size(total, limits)?;
            files.push(File { name: name.into(), bytes: bytes.clone() });
        }
        Ok(files)
    }
}
