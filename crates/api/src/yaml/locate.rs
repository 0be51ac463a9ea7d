//! Finds the line of a path by parsing a document again, so that reading need not record any.

use serde_saphyr::granit_parser::Event;

use super::{Step, build, scalar};

/// An enclosing list or mapping.
struct Level {
    is_mapping: bool,
    /// How many nodes have started in it. In a mapping, keys and values alternate.
    nodes: usize,
    /// Whether the path leads through its current entry.
    on_path: bool,
}

/// The line within `text` of the deepest key or item on `path`.
pub(super) fn line_of(text: &str, path: &[Step]) -> Option<usize> {
    let mut levels: Vec<Level> = Vec::new();
    let mut line = None;
    for (event, span) in build::parser(text).map_while(Result::ok) {
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            levels.pop();
        }
        if !event.is_node() {
            continue;
        }
        if let Some((level, outer)) = levels.split_last_mut() {
            if !level.is_mapping || level.nodes.is_multiple_of(2) {
                level.on_path = outer.last().is_none_or(|parent| parent.on_path)
                    && path.get(outer.len()).is_some_and(|step| takes(*step, level, &event));
                // The search goes on after a match, because the last duplicate key wins.
                if level.on_path {
                    line = Some(span.start.line());
                }
            }
            level.nodes += 1;
        }
        if matches!(event, Event::SequenceStart(..) | Event::MappingStart(..)) {
            levels.push(Level { is_mapping: matches!(event, Event::MappingStart(..)), nodes: 0, on_path: false });
        }
    }
    line
}

fn takes(step: Step, level: &Level, entry: &Event) -> bool {
    match (step, entry) {
        (Step::Index(index), _) => !level.is_mapping && level.nodes == index,
        (Step::Key(wanted), Event::Scalar(text, style, _, tag)) if level.is_mapping => {
            scalar::resolve(text, *style, tag.as_deref()).and_then(scalar::key).is_ok_and(|key| key == wanted)
        }
        (Step::Key(_), _) => false,
    }
}
