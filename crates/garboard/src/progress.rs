//! Progress on standard error: bars and a spinner on a terminal, plain lines elsewhere.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use garboard_images::programs::Progress;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// One bar for each download.
#[derive(Default)]
pub struct Downloads {
    all: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
    /// Several searches may pass over the same file.
    noted: Mutex<HashSet<String>>,
}

impl Downloads {
    fn bars(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Downloads {
    fn start(&self, name: &str, total_bytes: Option<u64>) {
        if self.all.is_hidden() {
            let size = total_bytes.map(|bytes| format!(" ({})", HumanBytes(bytes))).unwrap_or_default();
            output::note(format_args!("Downloading {name}{size}"));
        }
        let bar = total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar
            .with_style(style("{msg:28} {wide_bar} {bytes:>10}/{total_bytes:10} {eta:>4}"))
            .with_message(name.to_owned());
        self.bars().insert(name.into(), self.all.add(bar));
    }

    fn advance(&self, name: &str, bytes: u64) {
        self.bars().get(name).inspect(|bar| bar.inc(bytes));
    }

    fn finish(&self, name: &str) {
        self.bars().remove(name).inspect(ProgressBar::finish_and_clear);
    }

    fn note(&self, message: &str) {
        if self.noted.lock().unwrap_or_else(PoisonError::into_inner).insert(message.into()) {
            self.all.suspend(|| output::note(format_args!("note: {message}")));
        }
    }
}

/// A line that says what is being waited for, and is gone when dropped.
pub fn spinner() -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_style(style("{spinner} {elapsed:>3} {wide_msg}"));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner.with_finish(ProgressFinish::AndClear)
}
