//! INI as the controllers read it, with Go's gcfg. An edit leaves every other line as it was written.

use std::fmt;

/// A file. Names of sections and keys are compared without case.
pub(crate) struct Ini {
    /// The first has no name, and holds the comments that precede all others.
    sections: Vec<Section>,
}

pub(crate) struct Section {
    pub name: String,
    /// The quoted part of `[name "label"]`.
    pub label: Option<String>,
    lines: Vec<Line>,
}

struct Line {
    text: String,
    entry: Option<(String, String)>,
}

impl Ini {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut sections = Vec::new();
        let mut section = Section { name: String::new(), label: None, lines: Vec::new() };
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let fault = |cause: &str| format!("line {number} of the cloud config {cause}");
            let (mut text, mut entry) = (line.to_owned(), None);
            if let Some(header) = line.trim_start().strip_prefix('[') {
                let next = Section::headed(header).ok_or_else(|| fault("is no section header; write it as [Name]"))?;
                sections.push(std::mem::replace(&mut section, next));
            } else if !is_blank(line) {
                if section.name.is_empty() {
                    return Err(fault("is in no section; the file must be INI, and start with one such as [Global]"));
                }
                let (key, rest) = split_name(line.trim_start());
                let mut value = Scanner::default();
                match rest.trim_start().strip_prefix('=') {
                    Some(rest) if !key.is_empty() => value.read(rest),
                    None if is_blank(rest) => value.read("true"),
                    _ => return Err(fault("is no setting; write it as key = value")),
                }
                while let Some((more, _)) = value.continues.then(|| lines.next()).flatten() {
                    text.extend(["\n", more]);
                    value.read(more);
                }
                entry = Some((key.to_owned(), value.finish().ok_or_else(|| fault("has an open quote; close it"))?));
            }
            section.lines.push(Line { text, entry });
        }
        sections.push(section);
        Ok(Self { sections })
    }

    pub(crate) fn sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().skip(1)
    }

    /// The last value of a key, which is the one that counts.
    pub(crate) fn get(&self, section: &str, key: &str) -> Option<&str> {
        let entries = self.sections().filter(|it| it.is(section)).flat_map(Section::entries);
        entries.filter(|(name, _)| name.eq_ignore_ascii_case(key)).last().map(|(_, value)| value)
    }

    /// Gives a key this one value, which must need no quotes.
    pub(crate) fn set(&mut self, section: &str, key: &str, value: &'static str) {
        self.remove(section, key);
        if !self.sections.iter().any(|it| it.is(section)) {
            let header = Line { text: format!("[{section}]"), entry: None };
            self.sections.push(Section { name: section.into(), label: None, lines: vec![header] });
        }
        if let Some(Section { lines, .. }) = self.sections.iter_mut().rfind(|it| it.is(section)) {
            // Comments at the end of a section are about the next.
            let end = lines.iter().rposition(|line| line.entry.is_some()).unwrap_or(0) + 1;
            lines.insert(end, Line { text: format!("{key} = {value}"), entry: Some((key.into(), value.into())) });
        }
    }

    pub(crate) fn set_default(&mut self, section: &str, key: &str, value: &'static str) {
        if self.get(section, key).is_none_or(str::is_empty) {
            self.set(section, key, value);
        }
    }

    pub(crate) fn remove(&mut self, section: &str, key: &str) {
        for section in self.sections.iter_mut().filter(|it| it.is(section)) {
            section.lines.retain(|line| line.entry.as_ref().is_none_or(|(name, _)| !name.eq_ignore_ascii_case(key)));
        }
    }

    pub(crate) fn remove_section(&mut self, section: &str) {
        self.sections.retain(|it| !it.is(section));
    }
}

impl fmt::Display for Ini {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sections.iter().flat_map(|section| &section.lines).try_for_each(|line| writeln!(f, "{}", line.text))
    }
}

impl Section {
    /// `header` is what follows the bracket.
    fn headed(header: &str) -> Option<Self> {
        let (name, rest) = split_name(header.trim_start());
        let (label, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').map(|(label, rest)| (Some(label.to_owned()), rest))?,
            None => (None, rest),
        };
        let is_closed = rest.trim_start().strip_prefix(']').is_some_and(is_blank);
        (is_closed && !name.is_empty()).then(|| Self { name: name.into(), label, lines: Vec::new() })
    }

    fn is(&self, name: &str) -> bool {
        self.label.is_none() && self.name.eq_ignore_ascii_case(name)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines.iter().filter_map(|line| line.entry.as_ref()).map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| matches!(first, ';' | '#'))
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)).unwrap_or(text.len()))
}

/// Reads a value, which a backslash at the end of a line carries on to the next.
#[derive(Default)]
struct Scanner {
    value: String,
    /// The length of `value` without trailing spaces that were outside quotes.
    end: usize,
    is_quoted: bool,
    continues: bool,
}

impl Scanner {
    fn read(&mut self, line: &str) {
        let mut letters = if self.continues { line } else { line.trim_start() }.chars();
        self.continues = false;
        while let Some(letter) = letters.next() {
            match letter {
                ';' | '#' if !self.is_quoted => return,
                '"' => self.is_quoted = !self.is_quoted,
                '\\' => match letters.next() {
                    None => self.continues = true,
                    Some('n') if self.is_quoted => self.value.push('\n'),
                    Some('t') if self.is_quoted => self.value.push('\t'),
                    Some(escaped @ ('"' | '\\')) => self.value.push(escaped),
                    Some(other) => self.value.extend(['\\', other]),
                },
                _ => self.value.push(letter),
            }
            if self.is_quoted || !letter.is_whitespace() {
                self.end = self.value.len();
            }
        }
    }

    fn finish(mut self) -> Option<String> {
        self.value.truncate(self.end);
        (!self.is_quoted).then_some(self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_gcfg_reads_them() {
        let text =
            "[A]\nplain = a b ; note\nquoted = \" a;#\\\"\\\\ \"\nflag\nlong = x\\\n[y]\nlast = 1\n[a]\nLAST = 2";
        let ini = Ini::parse(text).unwrap();
        let values = ["plain", "quoted", "flag", "long", "last"].map(|key| ini.get("A", key).unwrap());
        assert_eq!(values, ["a b", " a;#\"\\ ", "true", "x[y]", "2"]);
        assert_eq!(ini.to_string(), format!("{text}\n"));
    }

    #[test]
    fn a_fault_is_named_by_line_and_never_quoted() {
        for (text, line) in
            [("hunter2 = 1", 1), ("[A]\n[hunter2", 2), ("[A]\n\nk = \"hunter2", 3), ("[A]\nk: hunter2", 2)]
        {
            let error = Ini::parse(text).err().unwrap();
            assert!(error.starts_with(&format!("line {line} ")) && !error.contains("hunter2"), "{error}");
        }
    }
}
