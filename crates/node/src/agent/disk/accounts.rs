//! The node's own accounts. The agent's C library would answer for whatever root the agent itself runs in.

use garboard_machines::config::USER;

use super::Root;
use super::item::{self, Filled, Item};

pub(super) const USERS: &str = "/etc/passwd";
pub(super) const GROUPS: &str = "/etc/group";
pub(super) const SHADOW: &str = "/etc/shadow";

/// The id of `name` in one of the first two, and a user's group.
pub(super) fn ids(root: &Root, table: &str, name: &str) -> Result<Option<(u32, Option<u32>)>, String> {
    // An ostree system keeps the accounts that it ships apart.
    let text = [table, &table.replace("/etc", "/usr/lib")].map(|path| root.text(path).map(Option::unwrap_or_default));
    let text = text.into_iter().collect::<Result<Vec<_>, _>>()?.join("\n");
    Ok(text.lines().find_map(|line| {
        let mut numbers = line.strip_prefix(name)?.strip_prefix(':')?.split(':').skip(1).map(|it| it.parse().ok());
        Some((numbers.next()??, numbers.next().flatten()))
    }))
}

/// The shadow file with `hash` for [`USER`], and the hash that it has now.
pub(super) fn with_password((shadow, bytes): &Filled, hash: &str) -> Option<(Filled, String)> {
    let Item::File(shadow) = shadow else { return None };
    let mut lines = Vec::from_iter(std::str::from_utf8(bytes).ok()?.split('\n'));
    let line = lines.iter_mut().find(|line| line.split(':').next() == Some(USER))?;
    let (present, rest) = line.split_once(':')?.1.split_once(':')?;
    let edited = format!("{USER}:{hash}:{rest}");
    *line = &edited;
    Some((item::file(lines.join("\n"), shadow.access), present.into()))
}
