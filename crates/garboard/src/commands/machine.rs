//! `garboard machine`.

mod input;
mod place;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use garboard_api::machine_config::{MachineConfig, MachineConfigPool};
use garboard_api::yaml;
use garboard_machines::config::{self, ROLE_LABEL, RenderError};
use garboard_machines::pools::{self, MASTER, WORKER};

use self::input::Input;
use crate::BadInput;
use crate::output::{self, Output};

#[derive(Subcommand)]
pub enum Machine {
    /// Print the MachineConfig that a pool would render from these files.
    Render(Render),
}

#[derive(Args)]
pub struct Render {
    /// Files or folders with MachineConfigs, and perhaps pools and Nodes; - for standard input.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The pool. If the files do not have it, it selects its own role, and `worker` too if it is a custom pool.
    #[arg(long, value_name = "NAME", value_parser = pool_name)]
    pool: String,
    #[command(flatten)]
    output: Output,
}

impl Machine {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Render(command) => command.run(),
        }
    }
}

impl Render {
    fn run(self) -> Result<()> {
        let input = Input::read(&self.paths)?;
        let given = input.pools.get(&self.pool);
        let pool = given.map_or_else(|| pools::conventional(&self.pool), |(pool, _)| pool.clone());
        self.warn_of_nodes(&input);
        let configs = || input.configs.values().map(|(config, _)| config);
        for (config, place) in input.configs.values() {
            if let Some((role, Err(rule))) = role_of(config).map(|role| (role, pool_name(role))) {
                output::warn(format_args!("{place}: the role {role:?} is no pool's name: {rule}"));
            }
        }
        let rendered = config::render(&pool, configs()).map_err(|error| {
            let place = match &error {
                RenderError::Source { name, cause } => {
                    input.configs.get(name).map(|(_, place)| place.of_fault(&cause.0))
                }
                _ => given.map(|(_, place)| place.to_string()),
            };
            let place = place.map(|place| format!("{place}: ")).unwrap_or_default();
            BadInput(format!("{place}pool {} cannot be rendered: {error}", self.pool))
        })?;

        let has_role = configs().any(|config| role_of(config) == Some(&self.pool));
        if given.is_none() && !has_role {
            output::warn(format_args!("the files have no pool and no role named {}; check --pool", self.pool));
        }
        for (name, (config, place)) in rendered.sources.iter().filter_map(|name| input.configs.get_key_value(name)) {
            let about = format!("MachineConfig {name}: ");
            for warning in rendered.warnings.iter().filter(|warning| warning.starts_with(&about)) {
                output::warn(format_args!("{place}: {warning}"));
            }
            for key in config.spec.extra.keys() {
                output::warn(format_args!(
                    "{}: {about}spec.{key} means nothing; check its spelling",
                    place.of_path(&format!("spec.{key}"))
                ));
            }
        }
        let text = yaml::write(&rendered.object)?;
        self.output.print(&rendered.object, |_| text)
    }

    fn warn_of_nodes(&self, input: &Input) {
        let mut pools: Vec<MachineConfigPool> = input.pools.values().map(|(pool, _)| pool.clone()).collect();
        for name in [MASTER, WORKER, &self.pool] {
            if !pools.iter().any(|pool| pool.metadata.name.as_deref() == Some(name)) {
                pools.push(pools::conventional(name));
            }
        }
        for (name, (node, place)) in &input.nodes {
            if let Err(cause) = pools::owner(&node.metadata.labels, &pools) {
                output::warn(format_args!("{place}: Node {name} is {cause}"));
            }
        }
    }
}

fn role_of(config: &MachineConfig) -> Option<&str> {
    config.metadata.labels.as_ref()?.get(ROLE_LABEL).map(String::as_str)
}

/// It becomes part of an object's name.
fn pool_name(name: &str) -> Result<String, &'static str> {
    let is_valid = name.ends_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
    is_valid.then(|| name.into()).ok_or("a pool's name has only lower-case letters, digits, and - or . between them")
}
