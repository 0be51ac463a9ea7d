//! The order of a release's tasks.

use garboard_api::config::{ClusterVersionStatus, UpdateState};

use crate::{Ledger, Release, Task, Work};

/// What the engine is doing, which decides the order of tasks and how much a fault holds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The first installation. Nothing runs yet that could be disturbed, so all chains go at once.
    Initializing,
    /// The release or the selection has changed. Each level finishes before the next begins.
    Updating,
    /// All has been applied before. Every object is repaired, whatever is wrong with the others.
    Reconciling,
}

impl Mode {
    /// The mode for a cluster whose ClusterVersion has `status`. It is the same after a restart.
    pub fn of(status: &ClusterVersionStatus, ledger: &Ledger, release: &Release, work: &Work) -> Self {
        let mut completed = status.history.iter().map(|entry| entry.state == UpdateState::Completed);
        let is_current = status.history.first().is_some_and(|entry| entry.image == release.image());
        match completed.next() {
            Some(true) if is_current && ledger.completed().is_none_or(|done| done == work.fingerprint) => {
                Self::Reconciling
            }
            Some(true) => Self::Updating,
            _ if completed.any(|completed| completed) => Self::Updating,
            _ => Self::Initializing,
        }
    }
}

/// Tasks that run one after another.
pub type Chain<'a> = Vec<&'a Task>;

/// Chains that run side by side. A stage begins when nothing in the one before holds it.
pub type Stage<'a> = Vec<Chain<'a>>;

/// Arranges a release's tasks, given in load order.
///
/// Files named `0000_<level>_<component>_*` form one chain per level and component; other files share one chain. A Job
/// is a stage of its own, so it starts after all that precedes it and before all that follows.
pub fn stages<'a>(tasks: impl IntoIterator<Item = &'a Task>, mode: Mode) -> Vec<Stage<'a>> {
    let mut stages: Vec<Stage<'a>> = Vec::new();
    let mut previous: Option<&Task> = None;
    for task in tasks {
        let starts_stage = previous.is_none_or(|previous| {
            is_job(task) || is_job(previous) || (mode == Mode::Updating && level(task) != level(previous))
        });
        match stages.last_mut() {
            Some(stage) if !starts_stage => join_chain(stage, task),
            _ => stages.push(vec![vec![task]]),
        }
        previous = Some(task);
    }
    stages
}

/// One stage in which no task waits for another.
pub fn unordered<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<Stage<'a>> {
    vec![tasks.into_iter().map(|task| vec![task]).collect()]
}

fn join_chain<'a>(stage: &mut Stage<'a>, task: &'a Task) {
    let wanted = place(task);
    match stage.iter_mut().rev().find(|chain| chain.first().is_some_and(|first| place(first) == wanted)) {
        Some(chain) => chain.push(task),
        None => stage.push(vec![task]),
    }
}

fn is_job(task: &Task) -> bool {
    task.manifest.id().group_kind() == ("batch", "Job")
}

/// Level and component.
fn place(task: &Task) -> Option<(&str, &str)> {
    let (level, rest) = task.manifest.file().strip_prefix("0000_")?.split_once('_')?;
    let (component, _) = rest.split_once('_')?;
    level.parse::<u32>().is_ok().then_some((level, component))
}

fn level(task: &Task) -> Option<&str> {
    place(task).map(|(level, _)| level)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;
    use crate::testing::{object, task_in};

    /// Stages apart by `|`, chains by spaces; each task is its one-letter name.
    fn arranged(files: &[(&str, &str)], mode: Mode) -> String {
        let task = |(file, name): &(&str, &str)| {
            let body =
                if *name == "J" { object("batch/v1", "Job", "ns", name) } else { object("v1", "Secret", "ns", name) };
            task_in(Source::Cluster, file, body)
        };
        let tasks: Vec<_> = files.iter().map(task).collect();
        let chain = |chain: &Chain<'_>| chain.iter().map(|task| task.manifest.id().name.clone()).collect::<String>();
        let stage = |stage: &Stage<'_>| stage.iter().map(chain).collect::<Vec<_>>().join(" ");
        stages(&tasks, mode).iter().map(stage).collect::<Vec<_>>().join("|")
    }

    const FILES: &[(&str, &str)] = &[
        ("0000_10_x_1.yaml", "a"),
        ("0000_10_x_2.yaml", "b"),
        ("0000_10_y_1.yaml", "c"),
        ("0000_50_x_1.yaml", "d"),
        ("one.yaml", "e"),
        ("two.yaml", "f"),
    ];

    #[test]
    fn an_update_goes_level_by_level() {
        assert_eq!(arranged(FILES, Mode::Updating), "ab c|d|ef");
    }

    #[test]
    fn an_installation_runs_all_chains_at_once() {
        assert_eq!(arranged(FILES, Mode::Initializing), "ab c d ef");
    }

    #[test]
    fn a_job_is_a_barrier() {
        let files = [FILES[0], ("0000_10_x_2.yaml", "J"), FILES[1], FILES[3]];
        assert_eq!(arranged(&files, Mode::Initializing), "a|J|b d");
    }
}
