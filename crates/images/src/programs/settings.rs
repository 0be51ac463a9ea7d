//! Reads the environment: where to look, and where to download from.

use std::ffi::OsString;
use std::path::PathBuf;

use reqwest::Url;

use super::Error;

const PROGRAMS: &str = "GARBOARD_PROGRAMS";
const FROM: &str = "GARBOARD_PROGRAMS_FROM";
const CONDA_MIRROR: &str = "GARBOARD_CONDA_MIRROR";
const DOWNLOAD_MIRROR: &str = "GARBOARD_DOWNLOAD_MIRROR";

const SBIN: [&str; 3] = ["/usr/local/sbin", "/usr/sbin", "/sbin"];
/// The plugins' makers', Debian's and Arch's, Fedora's and SUSE's, and two for local builds.
const CNI: [&str; 5] =
    ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni", "/usr/local/lib/cni", "/usr/local/libexec/cni"];

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    /// The folders of `GARBOARD_PROGRAMS`.
    pub named: Vec<PathBuf>,
    /// The folders of `PATH`.
    pub path: Vec<PathBuf>,
    /// Where system programs are, which an ordinary user's `PATH` may lack.
    pub sbin: Vec<PathBuf>,
    /// Where the CNI plugins usually are.
    pub cni: Vec<PathBuf>,
    pub sources: Sources,
}

/// The sources that may be contacted. The default is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sources {
    pub conda_forge: Option<Via>,
    pub makers: Option<Via>,
}

/// The way to a source.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Via {
    Internet,
    /// A base URL with no final slash.
    Mirror(String),
}

impl Settings {
    pub fn read(environment: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let text = |name| environment(name).map(|value| value.to_string_lossy().into_owned()).filter(|v| !v.is_empty());
        // An empty entry would mean the current folder, which nobody intends.
        let folders = |name| {
            let list = environment(name).unwrap_or_default();
            std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
        };
        let mirror = |name| text(name).map(|url| mirror(name, &url)).transpose();
        let sources = sources(text(FROM).as_deref(), mirror(CONDA_MIRROR)?, mirror(DOWNLOAD_MIRROR)?)?;
        let (sbin, cni) = (SBIN.map(PathBuf::from).into(), CNI.map(PathBuf::from).into());
        Ok(Self { named: folders(PROGRAMS), path: folders("PATH"), sbin, cni, sources })
    }
}

fn sources(from: Option<&str>, conda_mirror: Option<Via>, download_mirror: Option<Via>) -> Result<Sources, Error> {
    // Whoever names a mirror does not want the internet contacted, even as a fallback.
    let (conda_forge, makers) = match (conda_mirror, download_mirror) {
        (None, None) => (Some(Via::Internet), Some(Via::Internet)),
        mirrors => mirrors,
    };
    let wrong = |problem| Err(Error::Setting { variable: FROM, problem });
    let unmirrored = |from, variable| wrong(format!("is {from}, but only mirrors may be used and {variable} is unset"));
    match from {
        None => Ok(Sources { conda_forge, makers }),
        Some("none") => Ok(Sources::default()),
        Some(from @ "conda-forge") if conda_forge.is_none() => unmirrored(from, CONDA_MIRROR),
        Some(from @ "makers") if makers.is_none() => unmirrored(from, DOWNLOAD_MIRROR),
        Some("conda-forge") => Ok(Sources { conda_forge, makers: None }),
        Some("makers") => Ok(Sources { conda_forge: None, makers }),
        Some(other) => wrong(format!("is {other:?}, but must be conda-forge, makers or none")),
    }
}

fn mirror(variable: &'static str, text: &str) -> Result<Via, Error> {
    // The value may hold a password, so the message does not repeat it.
    let wrong = |why: &str| Err(Error::Setting { variable, problem: format!("is not an http(s) base URL ({why})") });
    match Url::parse(text) {
        Err(cause) => wrong(&cause.to_string()),
        Ok(url) if !matches!(url.scheme(), "http" | "https") => wrong("it must begin with http:// or https://"),
        Ok(url) if url.query().is_some() || url.fragment().is_some() => wrong("it has a query or fragment"),
        Ok(url) => Ok(Via::Mirror(url.as_str().trim_end_matches('/').to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings, Error> {
        Settings::read(|wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into()))
    }

    #[test]
    fn only_the_chosen_sources_are_allowed() {
        let (url, mirror) = ("http://127.0.0.1/m/", Some(Via::Mirror("http://127.0.0.1/m".into())));
        let internet = Some(Via::Internet);
        for (variables, conda_forge, makers) in [
            (vec![(FROM, ""), (CONDA_MIRROR, "")], &internet, &internet),
            (vec![(FROM, "conda-forge")], &internet, &None),
            (vec![(FROM, "makers")], &None, &internet),
            (vec![(FROM, "none"), (CONDA_MIRROR, url)], &None, &None),
            (vec![(CONDA_MIRROR, url)], &mirror, &None),
            (vec![(DOWNLOAD_MIRROR, url)], &None, &mirror),
            (vec![(CONDA_MIRROR, url), (DOWNLOAD_MIRROR, url)], &mirror, &mirror),
        ] {
            let sources = read(&variables).unwrap().sources;
            assert_eq!((&sources.conda_forge, &sources.makers), (conda_forge, makers), "{variables:?}");
        }
    }

    #[test]
    fn a_bad_setting_is_named_without_its_password() {
        for (variables, named) in [
            (vec![(FROM, "conda")], "conda-forge, makers or none"),
            (vec![(FROM, "makers"), (CONDA_MIRROR, "http://127.0.0.1")], DOWNLOAD_MIRROR),
            (vec![(CONDA_MIRROR, "/srv/mirror")], CONDA_MIRROR),
            (vec![(DOWNLOAD_MIRROR, "ftp://me:secret@127.0.0.1")], DOWNLOAD_MIRROR),
        ] {
            let message = read(&variables).unwrap_err().to_string();
            assert!(message.contains(named) && !message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn empty_entries_do_not_mean_the_current_folder() {
        assert_eq!(read(&[(PROGRAMS, ":/a::/b:")]).unwrap().named, [PathBuf::from("/a"), PathBuf::from("/b")]);
    }
}
