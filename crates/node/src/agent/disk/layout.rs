//! The files and links that a config comes to, on this node.

use std::collections::BTreeMap;

use garboard_machines::config::{Config, Owner, USER};

use super::item::{self, Access, Filled};
use super::store::{Record, Store};
use super::{Root, accounts, units};

const HOME: &str = "/home/core";
const SSH_KEYS: &str = "/home/core/.ssh/authorized_keys.d/ignition";

#[derive(Default)]
pub(super) struct Layout {
    /// By place.
    pub wanted: BTreeMap<String, Entry>,
    pub password: Option<String>,
    /// The place of the account's home, and whose the folders are that have to be made from there down.
    pub home: Option<(String, Access)>,
    /// What is left out, and why.
    pub notes: Vec<String>,
}

pub(super) struct Entry {
    pub path: String,
    pub filled: Filled,
    pub is_watched: bool,
}

impl Layout {
    /// Fails if this node cannot have `config`. Where two parts of it name one place, units win over files.
    pub fn of(config: &Config, store: &Store, record: &Record) -> Result<Self, String> {
        let (mut layout, root) = (Self::default(), &store.root);
        for (path, file) in &config.files {
            let id = |owner: &Owner, table: &str, roots: u32| match owner {
                Owner::Id(0) => Ok(roots),
                Owner::Id(id) => Ok(*id),
                Owner::Name(name) => accounts::ids(root, table, name)?.map(|(id, _)| id).ok_or_else(|| {
                    format!("the file {path:?} is for {name:?}, which is not in this node's {table}; give an id")
                }),
            };
            let mut access = Access::roots(file.mode);
            access.user = id(&file.user, accounts::USERS, access.user)?;
            access.group = id(&file.group, accounts::GROUPS, access.group)?;
            let bytes = file.contents.clone().map_err(|url| format!("this node cannot fetch {url}"))?;
            layout.add(root, path, item::file(bytes, access), true)?;
        }
        units::lay_out(&mut layout, config, store, record)?;
        if !config.ssh_keys.is_empty() || config.password_hash.is_some() {
            layout.add_account(config, root)?;
        }
        Ok(layout)
    }

    pub fn add(&mut self, root: &Root, path: &str, filled: Filled, is_watched: bool) -> Result<(), String> {
        self.wanted.insert(root.locate_for_config(path)?, Entry { path: path.into(), filled, is_watched });
        Ok(())
    }

    fn add_account(&mut self, config: &Config, root: &Root) -> Result<(), String> {
        let Some((user, Some(group))) = accounts::ids(root, accounts::USERS, USER)? else {
            self.notes.push(format!("SSH keys and the password are ignored, as the node has no account {USER}"));
            return Ok(());
        };
        self.password.clone_from(&config.password_hash);
        if config.ssh_keys.is_empty() {
            return Ok(());
        }
        // The account owns these folders, and a link of its making would have root write wherever that leads.
        let home = item::split(&root.locate(&format!("{HOME}/.ssh"))?).0.to_owned();
        if root.locate(SSH_KEYS)? != SSH_KEYS.replacen(HOME, &home, 1) {
            return Err(format!("a folder above {SSH_KEYS} is a link; make it a plain folder"));
        }
        self.home = Some((home, Access { mode: 0o700, user, group }));
        let keys = config.ssh_keys.join("\n") + "\n";
        self.add(root, SSH_KEYS, item::file(keys, Access { mode: 0o600, user, group }), false)
    }
}
