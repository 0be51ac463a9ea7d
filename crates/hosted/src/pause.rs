//! `spec.pausedUntil`.

use jiff::Timestamp;

/// What `pausedUntil` means now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It is absent, false or past.
    Over,
    /// It looks like a time and is none, which pauses nothing.
    Unreadable,
    /// Until that time, or until it is changed.
    Until(Option<Timestamp>),
}

impl Pause {
    /// Reads the field.
    pub fn of(field: Option<&str>, now: Timestamp) -> Self {
        match field {
            None | Some("false" | "False") => Self::Over,
            Some("true" | "True") => Self::Until(None),
            Some(time) => match time.parse() {
                Ok(end) if end > now => Self::Until(Some(end)),
                Ok(_) => Self::Over,
                Err(_) => Self::Unreadable,
            },
        }
    }

    /// Whether nothing may be changed.
    pub fn holds(self) -> bool {
        matches!(self, Self::Until(_))
    }

    /// When it ends unaided.
    pub fn end(self) -> Option<Timestamp> {
        if let Self::Until(end) = self { end } else { None }
    }

    /// The reason and message of ReconciliationActive.
    pub(crate) fn explanation(self) -> (&'static str, String) {
        match self {
            Self::Over => ("AsExpected", "Reconciliation is active".into()),
            Self::Unreadable => (
                "InvalidPausedUntilValue",
                "spec.pausedUntil is ignored; write a time such as 2030-01-31T12:00:00Z".into(),
            ),
            Self::Until(None) => ("ReconciliationPaused", "Paused until spec.pausedUntil is removed".into()),
            Self::Until(Some(end)) => ("ReconciliationPaused", format!("Paused until {end}")),
        }
    }
}
