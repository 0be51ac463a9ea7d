//! HAProxy's files. Of a Route they hold its checked host, numbers, digests and hexadecimal escapes, and no other text.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use garboard_api::names::is_dns_name;

use crate::endpoints::Server;
use crate::entry::{Insecure, Termination};
use crate::headers::word;
use crate::{Entry, digest};

/// The main file.
pub const CONFIG: &str = "haproxy.cfg";
/// A file that the caller writes, and that HAProxy serves on [`GENERATION_PORT`] as it was when it last loaded.
pub const GENERATION: &str = "generation";
/// Where.
pub const GENERATION_PORT: u16 = 1936;

const FORWARDED: [(&str, &str); 5] = [
    ("X-Forwarded-For", "%[src]"),
    ("X-Forwarded-Host", "%[req.hdr(host)]"),
    ("X-Forwarded-Port", "%[dst_port]"),
    ("X-Forwarded-Proto", "%[ssl_fc,iif(https,http)]"),
    ("Forwarded", "for=%[src];host=%[req.hdr(host)];proto=%[ssl_fc,iif(https,http)]"),
];

/// What does not come from Routes.
#[derive(Clone)]
pub struct Settings {
    /// Where it listens, and calls pods from.
    pub address: Ipv4Addr,
    /// The ports on the host that lead to its 80 and 443.
    pub host_ports: [u16; 2],
    /// The chain and key for Routes that have none.
    pub identity: String,
    /// What re-encrypting Routes trust unless they say. Empty while there is none.
    pub service_authority: String,
}

/// By name.
pub type Files = BTreeMap<String, String>;

/// Files that never change, since each is named after its content.
fn stored(files: &mut Files, content: &str) -> String {
    let name = format!("{}.pem", digest(content));
    files.entry(name.clone()).or_insert_with(|| content.into());
    name
}

/// The configuration that serves these entries, whose claims do not collide.
pub fn files<'a>(settings: &Settings, entries: &[&'a Entry], servers: impl Fn(&'a Entry) -> Vec<Server<'a>>) -> Files {
    let (mut files, mut config) = (Files::new(), head(settings));
    let (mut plain, mut secure, mut passthrough) = (BTreeMap::new(), BTreeMap::new(), String::new());
    // `!*` keeps its wildcard from being preferred to a Route's own certificate.
    let (mut certificates, mut certified) =
        (format!("{} !*\n", stored(&mut files, &settings.identity)), BTreeSet::new());
    for &entry in entries {
        let name = digest(&format!("{}/{}", entry.key.0, entry.key.1));
        let prefix = hex::encode_upper(format!("{}{}/", entry.host, entry.path.trim_end_matches('/')));
        match entry.insecure {
            Insecure::Served => drop(plain.entry(prefix.clone()).or_insert_with(|| name.clone())),
            Insecure::Redirected => drop(plain.entry(prefix.clone()).or_insert_with(|| "redirect".into())),
            Insecure::Refused => {}
        }
        match entry.termination {
            Termination::Plain => {}
            Termination::Passthrough => passthrough += &format!("{} {name}\n", entry.host),
            Termination::Edge | Termination::Reencrypt => drop(secure.entry(prefix).or_insert_with(|| name.clone())),
        }
        if let Some(identity) = entry.identity.as_ref().filter(|_| certified.insert(&entry.host)) {
            certificates += &format!("{} {}\n", stored(&mut files, identity), entry.host);
        }
        let authority = entry.destination_authority.as_ref().unwrap_or(&settings.service_authority);
        let authority = (entry.termination == Termination::Reencrypt).then(|| stored(&mut files, authority));
        let is_verifiable =
            authority.is_none() || entry.destination_authority.is_some() || !settings.service_authority.is_empty();
        config +=
            &backend(entry, &name, authority.as_deref(), &if is_verifiable { servers(entry) } else { Vec::new() });
    }
    // The longer of two prefixes comes first.
    let map = |map: BTreeMap<String, String>| map.iter().rev().map(|(key, value)| format!("{key} {value}\n")).collect();
    let named = [
        (CONFIG, config),
        ("plain.map", map(plain)),
        ("secure.map", map(secure)),
        ("passthrough.map", passthrough),
        ("certificates.list", certificates),
    ];
    files.extend(named.map(|(name, content)| (name.into(), content)));
    files
}

fn head(Settings { address, host_ports: [http, https], .. }: &Settings) -> String {
    let blanks = [
        ("ADDRESS", address.to_string()),
        ("GENERATION_PORT", GENERATION_PORT.to_string()),
        ("HOST_HTTPS", https.to_string()),
        ("HOST_HTTP", http.to_string()),
    ];
    let mut head =
        blanks.iter().fold(include_str!("haproxy.cfg").to_owned(), |text, (blank, value)| text.replace(blank, value));
    // Rules that thousands of backends inherit are parsed once.
    for (policy, verb) in [("append", "add"), ("replace", "set"), ("if-none", "set")] {
        head += &format!("\ndefaults {policy} from http\n");
        for (name, value) in FORWARDED {
            let condition =
                if policy == "if-none" { format!(" unless {{ req.hdr({name}) -m found }}") } else { String::new() };
            head += &format!("  http-request {verb}-header {name} {value}{condition}\n");
        }
    }
    head + "\ndefaults never from http\n"
}

fn backend(entry: &Entry, name: &str, authority: Option<&str>, servers: &[Server<'_>]) -> String {
    let (options, is_opaque) = (&entry.options, entry.termination == Termination::Passthrough);
    let is_split = servers.iter().any(|server| server.service != servers[0].service);
    let balance = options.balance.unwrap_or(if is_opaque && !is_split { "source" } else { "roundrobin" });
    let mut lines = vec![format!("balance {balance}")];
    lines.extend(options.timeout.filter(|_| !is_opaque).map(|time| format!("timeout server {time}")));
    lines.extend(
        options.tunnel_timeout.or(options.timeout.filter(|_| is_opaque)).map(|time| format!("timeout tunnel {time}")),
    );
    lines.extend(options.allowed.iter().map(|network| format!("acl allowed src {}", network.trunc())));
    lines.extend((!options.allowed.is_empty()).then(|| "tcp-request content reject if !allowed".into()));
    if !is_opaque {
        lines.extend(http_rules(entry, name));
    }
    for (index, Server { service, address, weight }) in servers.iter().enumerate() {
        let mut line = format!("server s{index} {address} weight {weight}");
        if !is_opaque && options.has_cookie {
            line += &format!(" cookie {}", digest(&format!("{name} {address}")));
        }
        if let Some(authority) = authority {
            line += &format!(" ssl verify required ca-file {authority}");
            // The service CA signs for every namespace.
            let host = Some(format!("{service}.{}.svc", entry.key.0)).filter(|host| is_dns_name(host));
            line.extend(
                entry
                    .destination_authority
                    .is_none()
                    .then(|| format!(" verifyhost {}", host.as_deref().unwrap_or("invalid"))),
            );
        }
        lines.push(line);
    }
    format!("\nbackend {name} from {}\n  {}\n", if is_opaque { "tcp" } else { options.forwarded }, lines.join("\n  "))
}

fn http_rules(entry: &Entry, name: &str) -> Vec<String> {
    let (options, mut lines) = (&entry.options, entry.header_rules.clone());
    if options.has_cookie {
        let flags = if entry.insecure == Insecure::Served {
            String::new()
        } else {
            format!(" secure attr SameSite={}", options.same_site)
        };
        lines.push(format!(
            "cookie {} insert indirect nocache httponly{flags}",
            options.cookie_name.as_deref().unwrap_or(name)
        ));
    }
    if let Some(target) = &options.rewrite_target {
        let slash = if *target == word("/") { "/?" } else { "" };
        lines.push(format!(
            "http-request replace-path '^.{{{}}}{slash}(.*)$' {target}'\\1'",
            entry.path.len().min(32_000)
        ));
    }
    let hsts = options.hsts.as_ref().filter(|_| entry.termination != Termination::Plain);
    lines.extend(hsts.map(|value| format!("http-response set-header Strict-Transport-Security {}", word(value))));
    lines
}
