//! Decides what is at each path of an assembled image.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::{Error, Recipe};

const NOBODY: u32 = 65534;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Folder {
        mode: u32,
    },
    Text(String),
    /// A copy of this file.
    Executable(PathBuf),
    Link(String),
}

/// By relative path, so that each folder precedes what it holds.
pub(super) type Tree = BTreeMap<PathBuf, Item>;

/// `libraries` are files on this machine, each with its path in the image.
pub(super) fn plan(recipe: &Recipe, libraries: &[(PathBuf, PathBuf)]) -> Result<Tree, Error> {
    let (passwd, group) = accounts(recipe.user);
    let basics = [
        ("/tmp", Item::Folder { mode: 0o1777 }),
        ("/etc/passwd", Item::Text(passwd)),
        ("/etc/group", Item::Text(group)),
    ];
    let items = (basics.into_iter().map(|(path, item)| (Path::new(path), item)))
        .chain(recipe.programs.iter().map(|&(file, path)| (Path::new(path), Item::Executable(file.to_owned()))))
        .chain(libraries.iter().map(|(file, path)| (path.as_path(), Item::Executable(file.clone()))))
        .chain(recipe.links.iter().map(|(path, target)| (Path::new(path), Item::Link(target.clone()))));
    let mut tree = Tree::new();
    for (path, item) in items {
        add(&mut tree, path, item).map_err(|problem| Error::Recipe { path: path.to_owned(), problem })?;
    }
    Ok(tree)
}

fn add(tree: &mut Tree, path: &Path, item: Item) -> Result<(), &'static str> {
    let path: PathBuf = path.strip_prefix("/").map_err(|_| "the path is not absolute")?.components().collect();
    if path.as_os_str().is_empty() || path.components().any(|part| part == Component::ParentDir) {
        return Err("the path is the root, or has .. in it");
    }
    if item == Item::Link(String::new()) {
        return Err("the link has no target");
    }
    for folder in path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
        if !matches!(tree.entry(folder.to_owned()).or_insert(Item::Folder { mode: 0o755 }), Item::Folder { .. }) {
            return Err("one of its folders is a file or a link");
        }
    }
    if *tree.entry(path).or_insert_with(|| item.clone()) == item { Ok(()) } else { Err("something else is there") }
}

/// `/etc/passwd` and `/etc/group`.
fn accounts(user: &str) -> (String, String) {
    let mut passwd = format!("root:x:0:0:root:/:/sbin/nologin\nnobody:x:{NOBODY}:{NOBODY}:nobody:/:/sbin/nologin\n");
    let mut group = format!("root:x:0:\nnobody:x:{NOBODY}:\n");
    let (uid, gid) = user.split_once(':').unwrap_or((user, "0"));
    let is_new = |id: u32| id != 0 && id != NOBODY;
    if let (Ok(uid), Ok(gid)) = (uid.parse(), gid.parse()) {
        passwd.extend(is_new(uid).then(|| format!("nonroot:x:{uid}:{gid}:nonroot:/tmp:/sbin/nologin\n")));
        group.extend(is_new(gid).then(|| format!("nonroot:x:{gid}:\n")));
    }
    (passwd, group)
}
