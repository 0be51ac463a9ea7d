//! Names a place in the file, and says what is wrong there.

use std::fmt;

use garboard_api::yaml::{Document, Step};

use crate::capability::leading_name;

/// A path such as `networking.clusterNetwork[0].cidr`. The default is the whole file.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Field(Vec<Part>);

#[derive(Clone, PartialEq, Eq)]
enum Part {
    Key(String),
    Index(usize),
}

/// An error or warning whose line has not been looked up.
pub(super) struct Fault {
    field: Field,
    message: String,
}

impl Field {
    pub(super) fn of(dotted: &str) -> Self {
        dotted.split('.').fold(Self::default(), |field, key| field.key(key))
    }

    pub(super) fn key(&self, key: &str) -> Self {
        Self([&self.0[..], &[Part::Key(key.to_owned())]].concat())
    }

    pub(super) fn index(&self, index: usize) -> Self {
        Self([&self.0[..], &[Part::Index(index)]].concat())
    }

    /// `message` gives the cause and a next step. It must not quote a value that has not been parsed.
    pub(super) fn fault(&self, message: impl fmt::Display) -> Fault {
        Fault { field: self.clone(), message: message.to_string() }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, part)| match part {
            Part::Key(key) if position == 0 => f.write_str(&leading_name(key)),
            Part::Key(key) => write!(f, ".{}", leading_name(key)),
            Part::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl Fault {
    /// The line of the field, in whatever case it was written, or of the nearest one that encloses it.
    pub(super) fn line(&self, document: &Document) -> Option<usize> {
        let mut value = &document.value;
        let step_into = |part: &Part| {
            let (step, inner) = match part {
                Part::Index(index) => (Step::Index(*index), value.get(index)?),
                Part::Key(key) => {
                    let entries = value.as_object()?;
                    let in_any_case = || entries.iter().find(|(written, _)| written.eq_ignore_ascii_case(key));
                    let (written, inner) = entries.get_key_value(key).or_else(in_any_case)?;
                    (Step::Key(written), inner)
                }
            };
            value = inner;
            Some(step)
        };
        let path: Vec<Step> = self.field.0.iter().map_while(step_into).collect();
        (!path.is_empty()).then(|| document.line_of(&path))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.0.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.field, self.message) }
    }
}
