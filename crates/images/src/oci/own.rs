//! Garboard's own image.

use std::path::Path;

use super::Recipe;

const PROGRAM: &str = "/usr/bin/garboard";
/// A number, so that the kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// Where distributions keep the authorities that they trust. The image has them at the first.
const ROOTS: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];

/// The image of one `garboard` binary, with this machine's authorities. It has the same digest under any name.
pub struct OwnImage<'a>(Vec<(&'a Path, &'static str)>);

impl<'a> OwnImage<'a> {
    /// Its usual name.
    pub const NAME: &'static str = concat!("garboard.local/garboard:", env!("CARGO_PKG_VERSION"));

    /// The image that holds `binary`.
    pub fn of(binary: &'a Path) -> Self {
        let roots = ROOTS.into_iter().map(Path::new).find(|path| path.is_file());
        Self([(binary, PROGRAM)].into_iter().chain(roots.map(|path| (path, ROOTS[0]))).collect())
    }

    /// Its recipe, under `name`.
    pub fn recipe(&'a self, name: &'a str) -> Recipe<'a> {
        Recipe { name, programs: &self.0, links: &[], entrypoint: &[PROGRAM], user: USER }
    }
}
