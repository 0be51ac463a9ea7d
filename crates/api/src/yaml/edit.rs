//! Changes a value's text in place. Every comment stays, and so does the layout of all that is not changed.

use std::ops::Range;

use super::layout::{Collection, Layout, Node};
use super::{Extent, Step};

/// What to do at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Take the key or item away.
    Remove,
    /// Give the key the value `false`, adding it if need be.
    SetFalse,
}

/// The text to put at `extent`, after each edit in turn.
///
/// An edit whose path leads through an alias is passed over, and one inside an anchor changes every alias of it. So
/// read the result, and compare it with what was meant.
pub fn edit(text: &str, extent: &Extent, edits: &[(Vec<Step>, Edit)]) -> String {
    let mut layout = Layout::of(text, extent);
    for (path, edit) in edits {
        if let Some((range, replacement)) = layout.splice(path, *edit) {
            let mut text = layout.text;
            text.replace_range(range, &replacement);
            layout = Layout::parse(text, layout.indent, extent.line);
        }
    }
    layout.text.get(layout.indent..).unwrap_or_default().into()
}

type Splice = (Range<usize>, String);

impl Layout {
    fn splice(&self, path: &[Step], edit: Edit) -> Option<Splice> {
        let (last, leading) = path.split_last()?;
        let into = |node, step: &Step| Node::find(node, *step).map(|(inner, index)| &inner.entries[index].value);
        let parent = leading.iter().try_fold(self.root.as_ref()?, into)?;
        let splice = match (edit, parent.find(*last), *last) {
            (Edit::Remove, Some((within, index)), _) if within.is_flow => self.remove_from_flow(within, index),
            (Edit::Remove, Some((within, index)), _) => self.remove_from_block(within, index),
            (Edit::SetFalse, Some((within, index)), _) => {
                let range = within.entries[index].value.range.clone();
                (range.clone(), if range.is_empty() { " false" } else { "false" }.into())
            }
            (Edit::SetFalse, None, Step::Key(key)) => self.add_false(parent.collection.as_ref()?, key)?,
            _ => return None,
        };
        self.text.get(splice.0.clone()).map(|_| splice)
    }

    fn remove_from_block(&self, within: &Collection, index: usize) -> Splice {
        let entry = &within.entries[index];
        let (start, end) = (entry.head.start, self.line_end(entry.value.range.end));
        let (line_start, before) = (self.line_start(start), self.before(start));
        let margin = " ".repeat(before.len() - before.trim_start().len());
        let comments = |until| -> String { self.comments(start..until).map(|it| format!("{margin}{it}\n")).collect() };
        match within.entries.get(index + 1) {
            None if index == 0 => {
                let empty = if within.is_mapping { "{}" } else { "  []" };
                (line_start..end, format!("{}{before}{empty}", comments(end)))
            }
            // It shares its line with a dash, which the next key takes over.
            Some(next) if !before.trim().is_empty() => {
                (line_start..next.head.start, format!("{}{before}", comments(next.head.start)))
            }
            _ => (line_start..self.text.len().min(end + 1), comments(end)),
        }
    }

    fn remove_from_flow(&self, within: &Collection, index: usize) -> Splice {
        let entry = &within.entries[index];
        let previous = index.checked_sub(1).and_then(|index| within.entries.get(index));
        let range = match (previous, within.entries.get(index + 1)) {
            (_, Some(next)) => entry.head.start..next.head.start,
            (Some(previous), None) => previous.value.range.end..entry.value.range.end,
            (None, None) => entry.head.start..entry.value.range.end,
        };
        let margin = || " ".repeat(self.before(entry.head.start).chars().count());
        let comments = self.comments(range.clone()).map(|comment| format!(" {comment}\n{}", margin())).collect();
        (range, comments)
    }

    fn add_false(&self, mapping: &Collection, key: &str) -> Option<Splice> {
        let (first, last) = (mapping.entries.first()?, mapping.entries.last()?);
        let is_quoted = self.text.get(first.head.start..)?.starts_with('"');
        let entry = if is_quoted { format!("\"{key}\": false") } else { format!("{key}: false") };
        let before = self.before(first.head.start);
        Some(if mapping.is_flow {
            let gap = if before.trim().is_empty() { format!("\n{before}") } else { " ".into() };
            (first.head.start..first.head.start, format!("{entry},{gap}"))
        } else {
            let end = self.line_end(last.value.range.end);
            (end..end, format!("\n{}{entry}", " ".repeat(before.chars().count())))
        })
    }

    fn comments(&self, range: Range<usize>) -> impl Iterator<Item = &str> {
        let marks = self.text.get(range.clone()).unwrap_or_default().match_indices('#');
        let mut next_line = 0;
        marks.map(move |(offset, _)| range.start + offset).filter_map(move |at| {
            let is_comment = at >= next_line && !self.scalars.iter().any(|scalar| scalar.contains(&at));
            next_line = if is_comment { self.line_end(at) } else { next_line };
            self.text.get(at..next_line).filter(|_| is_comment)
        })
    }

    /// What stands before `at` on its line.
    fn before(&self, at: usize) -> &str {
        self.text.get(self.line_start(at)..at).unwrap_or_default()
    }

    fn line_start(&self, at: usize) -> usize {
        self.text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text.get(at..).and_then(|rest| rest.find('\n')).map_or(self.text.len(), |length| at + length)
    }
}
