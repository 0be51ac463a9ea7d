//! Garboard's own image.

use std::path::Path;

use super::Recipe;

const PROGRAM: &str = "/usr/bin/garboard";
/// A number, so that the kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// The image of one `garboard` binary. It has the same digest under any name.
pub struct OwnImage<'a>([(&'a Path, &'static str); 1]);

impl<'a> OwnImage<'a> {
    /// Its usual name.
    pub const NAME: &'static str = concat!("garboard.local/garboard:", env!("CARGO_PKG_VERSION"));

    /// The image that holds `binary`.
    pub fn of(binary: &'a Path) -> Self {
        Self([(binary, PROGRAM)])
    }

    /// Its recipe, under `name`.
    pub fn recipe(&'a self, name: &'a str) -> Recipe<'a> {
        Recipe { name, programs: &self.0, links: &[], entrypoint: &[PROGRAM], user: USER }
    }
}
