//! A Route's annotations. Each is read into a number or one of a few words; as on OpenShift, a bad one is ignored.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::headers::word;

/// HAProxy refuses a longer one.
const LONGEST_MILLISECONDS: u64 = i32::MAX as u64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub timeout: Option<u64>,
    pub tunnel_timeout: Option<u64>,
    pub balance: Option<&'static str>,
    pub has_cookie: bool,
    pub cookie_name: Option<String>,
    pub same_site: &'static str,
    pub forwarded: &'static str,
    /// Empty for everybody.
    pub allowed: Vec<IpNet>,
    /// The header's value.
    pub hsts: Option<String>,
    /// As a word of a log format.
    pub rewrite_target: Option<String>,
}

impl Options {
    /// The error is the cause.
    pub fn read(annotations: &BTreeMap<String, String>) -> Result<Self, String> {
        let general = |name: &str| annotations.get(&format!("router.openshift.io/{name}")).map(|text| text.trim());
        let own = |name: &str| annotations.get(&format!("haproxy.router.openshift.io/{name}")).map(|text| text.trim());
        let one_of =
            |value: Option<&str>, words: &[&'static str]| words.iter().copied().find(|word| Some(*word) == value);
        let is_name =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_path = |path: &&str| path.starts_with('/') && path.chars().all(|c| c.is_ascii_graphic() && c != '\\');
        let network = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let allowed =
            own("ip_allowlist").or(own("ip_whitelist")).unwrap_or_default().split_ascii_whitespace().map(network);
        Ok(Self {
            timeout: own("timeout").and_then(milliseconds),
            tunnel_timeout: own("timeout-tunnel").and_then(milliseconds),
            balance: one_of(own("balance"), &["leastconn", "random", "roundrobin", "source"]),
            has_cookie: one_of(own("disable_cookies"), &["1", "t", "T", "true", "True", "TRUE"]).is_none(),
            cookie_name: general("cookie_name").filter(is_name).map(String::from),
            same_site: one_of(general("cookie-same-site"), &["Lax", "Strict"]).unwrap_or("None"),
            forwarded: one_of(own("set-forwarded-headers"), &["replace", "never", "if-none"]).unwrap_or("append"),
            // To ignore this one would open the Route to everybody.
            allowed: allowed
                .collect::<Option<_>>()
                .ok_or("its ip_allowlist is not a list of addresses and ranges, with spaces between")?,
            hsts: own("hsts_header").and_then(hsts),
            rewrite_target: own("rewrite-target").filter(is_path).map(|path| word(&path.replace('%', "%%"))),
        })
    }
}

fn milliseconds(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let number = digits.starts_with(|first| first != '0').then(|| digits.parse().unwrap_or(u64::MAX))?;
    let factors = [("", 1), ("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let time = match factors.iter().find(|(name, _)| *name == unit) {
        Some((_, factor)) => number.saturating_mul(*factor),
        None => (unit == "us").then(|| number.div_ceil(1000))?,
    };
    Some(time.min(LONGEST_MILLISECONDS))
}

fn hsts(text: &str) -> Option<String> {
    let directive = |part: &str| match part.to_ascii_lowercase().as_str() {
        "includesubdomains" => Some("includeSubDomains".into()),
        "preload" => Some("preload".into()),
        other => Some(format!("max-age={}", other.strip_prefix("max-age=")?.trim_matches('"').parse::<u64>().ok()?)),
    };
    let directives: Vec<String> =
        text.split(';').map(str::trim).filter(|part| !part.is_empty()).map(directive).collect::<Option<_>>()?;
    directives.iter().any(|it| it.starts_with("max-age")).then(|| directives.join(";"))
}
