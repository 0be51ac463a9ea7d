//! Decides which entries a container's `/etc/passwd` and `/etc/group` gain, as CRI-O does.
//!
//! An SCC's UID is in no image, and many programs fail when they cannot look up their own.

use serde_json::Value;

/// One of the two files, as the image has it.
pub(super) struct Table {
    pub content: Vec<u8>,
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Passwd,
    Group,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passwd => "passwd",
            Self::Group => "group",
        }
    }
}

/// What `table` should hold for the container of that runtime `spec`, or nothing if it is to be left alone.
pub(super) fn completed(kind: Kind, table: &Table, spec: &Value) -> Option<Vec<u8>> {
    let process = &spec["process"];
    let (uid, gid) = (process["user"]["uid"].as_u64()?, process["user"]["gid"].as_u64()?);
    let (id, holder) = if kind == Kind::Passwd { (uid, table.owner) } else { (gid, table.group) };

    let mut destinations = spec["mounts"].as_array()?.iter().filter_map(|mount| mount["destination"].as_str());
    let is_mounted =
        destinations.any(|path| ["/etc", &format!("/etc/{}", kind.name())].contains(&path.trim_end_matches('/')));
    // An image that leaves the file writable adds the entry itself, in its entry point.
    let is_writable = table.mode & 0o022 != 0 || (id == u64::from(holder) && table.mode & 0o200 != 0);
    let text = String::from_utf8_lossy(&table.content);
    let is_listed = text.lines().any(|line| line.split(':').nth(2).and_then(|field| field.parse().ok()) == Some(id));
    if is_mounted || is_writable || is_listed || text.is_empty() {
        return None;
    }

    let entry = match kind {
        Kind::Passwd => format!("{uid}:x:{uid}:{gid}:{uid} user:{}:/sbin/nologin\n", home(process)),
        Kind::Group => format!("{gid}:x:{gid}:\n"),
    };
    Some([&table.content[..], if text.ends_with('\n') { &b""[..] } else { b"\n" }, entry.as_bytes()].concat())
}

/// `HOME`, or else the working folder. Text that would end its field is passed over: it could forge an account.
fn home(process: &Value) -> &str {
    let variables = process["env"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut candidates = variables.filter_map(|variable| variable.strip_prefix("HOME=")).chain(process["cwd"].as_str());
    candidates.find(|home| !home.is_empty() && !home.contains([':', '\n', '\r'])).unwrap_or("/tmp")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ROOT: &str = "root:x:0:0::/root:/bin/sh";

    fn added(kind: Kind, content: &str, mode: u32, spec: Value) -> Option<String> {
        let mut whole = json!({"process": {"user": {"uid": 1000650000, "gid": 0}, "cwd": "/app"}, "mounts": []});
        json_patch::merge(&mut whole, &spec);
        let table = Table { content: content.into(), mode, owner: 0, group: 0 };
        let text = String::from_utf8(completed(kind, &table, &whole)?).unwrap();
        Some(text.strip_prefix(&format!("{content}\n")).unwrap().into())
    }

    #[test]
    fn an_unknown_uid_gets_an_entry_whose_home_stays_text() {
        for (env, home) in [(json!([]), "/app"), (json!(["HOME=/h"]), "/h"), (json!(["HOME=/\nroot::0:0::/:"]), "/app")]
        {
            let entry = added(Kind::Passwd, ROOT, 0o644, json!({"process": {"env": env}})).unwrap();
            assert_eq!(entry, format!("1000650000:x:1000650000:0:1000650000 user:{home}:/sbin/nologin\n"));
        }
        assert_eq!(
            added(Kind::Group, "root:x:0:", 0o644, json!({"process": {"user": {"gid": 7}}})).unwrap(),
            "7:x:7:\n"
        );
    }

    #[test]
    fn a_file_that_has_the_entry_or_is_somebodys_to_write_is_left() {
        let nothing = || json!({});
        assert_eq!(added(Kind::Passwd, "me:x:1000650000:0::/:", 0o644, nothing()), None);
        assert_eq!(added(Kind::Passwd, ROOT, 0o664, nothing()), None);
        assert_eq!(added(Kind::Passwd, "", 0o644, nothing()), None);
        assert_eq!(added(Kind::Group, "root:x:0:", 0o444, nothing()), None);
        for path in ["/etc/", "/etc/passwd"] {
            assert_eq!(added(Kind::Passwd, ROOT, 0o644, json!({"mounts": [{"destination": path}]})), None);
        }
    }
}
