//! Will this run on OpenShift, and what is wrong with this cluster?
//!
//! ```text
//! files, releases, listings ─▶ Inventory ─ rules ─▶ Report ─▶ text, JSON, SARIF, JUnit
//!                                                    ▲   └──▶ fix
//!                       the files that have findings ┘
//! ```
//!
//! An [`Inventory`] keeps only what rules read, and no file's text. A file that turns out to have findings is read a
//! second time, for lines and snippets. The rules ask the functions that the controllers ask.

mod accept;
mod examination;
mod field;
mod finding;
pub mod fix;
mod inventory;
mod kinds;
pub mod render;
mod report;
mod rule;
mod rules;
mod state;
mod template;
#[cfg(test)]
mod tests;
mod words;

pub use accept::Acceptances;
pub use examination::SOME_PROJECT;
pub use finding::{Finding, Severity, Subject};
pub use inventory::{Inventory, MAX_OBJECTS, Origin, SourceId};
pub use kinds::{LISTED, Listed, SERVED_BY_OPENSHIFT};
pub use report::{Options, Report, Skipped, Verdict, Workload, check};
pub use rule::{RULES, Rule};
pub use state::State;
pub use words::inert;
