//! The memory of a tree of processes.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

/// Before memory is read.
pub const SETTLING: Duration = Duration::from_secs(10);

/// MiB by program: resident, and with shared pages divided among those who share them.
pub type Memory = BTreeMap<String, [f64; 2]>;

/// Adds a process and all its descendants, which for the supervisor is the whole cluster, pods included.
pub fn add_memory(pid: u32, memory: &mut Memory) -> Result<()> {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let (sizes, program) = (read("smaps_rollup"), read("comm"));
    let mib = |label: &str| {
        sizes.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse::<f64>().ok())
    };
    let name = match program.trim() {
        "garboard" => read("cmdline").split('\0').nth(2).unwrap_or_default().into(),
        other => other.to_owned(),
    };
    for name in [name, "~ all".into()] {
        let sums = memory.entry(name).or_default();
        sums.iter_mut().zip(["Rss:", "Pss:"]).for_each(|(sum, label)| *sum += mib(label).unwrap_or_default() / 1024.0);
    }
    let threads = garboard_host::files::names(Path::new(&format!("/proc/{pid}/task"))).unwrap_or_default();
    let children: String = threads.iter().map(|thread| read(&format!("task/{thread}/children"))).collect();
    children.split_whitespace().try_for_each(|child| add_memory(child.parse()?, memory))
}
