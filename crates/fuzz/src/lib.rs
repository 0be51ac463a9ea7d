//! Fuzz targets for Garboard's parsers, and for the decisions that use their results. See `docs/fuzzing.md`.

#![expect(clippy::expect_used, reason = "a target reports a fault by panicking")]

mod admission;
mod data_url;
mod image;
mod install_config;
mod quantity;
mod range;
mod settings;
#[cfg(test)]
mod tests;
mod yaml;

/// Takes any bytes, and panics if they show a fault.
pub type Target = fn(&[u8]);

/// Each has a folder of its name in `seeds`, and a file in `dictionaries`.
pub const TARGETS: [(&str, Target); 7] = [
    ("admission", admission::run),
    ("data-url", data_url::run),
    ("image", image::run),
    ("install-config", install_config::run),
    ("quantity", quantity::run),
    ("range", range::run),
    ("yaml", yaml::run),
];
