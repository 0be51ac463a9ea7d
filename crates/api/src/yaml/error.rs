//! Why a file cannot be read. Files hold secrets, so no message quotes any part of one.

use serde_saphyr::granit_parser::ErrorKind;

use super::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, MAX_OBJECT_BYTES, MAX_SCANNED_BYTES};

/// A cause and a next step. The caller adds the file's name and the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    /// The line at fault, counted from 1.
    pub line: Option<usize>,
    pub(super) cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the file is larger than {} MiB; split it into smaller files", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the file is larger than {} MiB; split it into smaller files", MAX_SCANNED_BYTES >> 20)]
    TooLargeToScan,
    #[error("as YAML it would be larger than {} MiB; split it", MAX_BYTES >> 20)]
    TooLargeToWrite,
    #[error("one object would take more than {} MiB of memory, far beyond what Kubernetes stores; split it", MAX_OBJECT_BYTES >> 20)]
    ObjectTooLarge,
    #[error("lists and mappings nest more than {MAX_DEPTH} deep; flatten the document")]
    TooDeep,
    #[error("anchors and aliases expand to more than {} MiB; use fewer of them", MAX_ALIAS_BYTES >> 20)]
    TooManyAliases,
    #[error("the file is not text in UTF-8 or UTF-16; check that it is the right file, and save it as UTF-8")]
    NotText,
    #[error("a value holds bytes that are not valid in the file's encoding; save the file as UTF-8")]
    Undecodable,
    #[error("this is an unrendered template ({{{{ ... }}}}); render it first, for example with `helm template`")]
    Template,
    #[error("a no-break space stands where YAML needs a space, as in text copied from a web page; retype the spaces")]
    NoBreakSpace,
    #[error("this line is a Markdown code fence; remove it, and the one that closes it")]
    CodeFence,
    #[error("a key is a list or a mapping; make it text, or quote the value if it starts with a bracket")]
    CollectionAsKey,
    #[error("`<<` merges only a mapping or a list of mappings; point it at one")]
    BadMerge,
    #[error("an alias refers to no finished anchor; define the anchor above it, or quote a value that starts with `*`")]
    UnknownAnchor,
    #[error("Kubernetes cannot hold infinity or NaN; quote the value if it is text")]
    NotFinite,
    #[error("a value does not fit its `!!` tag; correct the value or remove the tag")]
    WrongTag,
    #[error("invalid YAML: {problem}; {fix}")]
    Yaml { problem: String, fix: &'static str },
    #[error("invalid JSON: {0}; check the commas, quotes and brackets here, and remove any comments")]
    Json(String),
    #[error("the value has no JSON form, so it cannot be written; this is a bug in Garboard")]
    Unwritable,
}

impl Error {
    /// For a reader that has stopped at [`MAX_SCANNED_BYTES`].
    pub fn too_large_to_scan() -> Self {
        Cause::TooLargeToScan.into()
    }

    /// For text that parses, and still has a template's braces where a name must be.
    pub fn unrendered(line: usize) -> Self {
        Cause::Template.at(line)
    }
}

impl Cause {
    pub(super) fn at(self, line: usize) -> Error {
        Error { line: Some(line), cause: self }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { line: None, cause }
    }
}

impl From<&ErrorKind> for Cause {
    fn from(kind: &ErrorKind) -> Self {
        use ErrorKind::*;
        let fix = match kind {
            RecursionLimitExceeded => return Self::TooDeep,
            UnknownAnchor => return Self::UnknownAnchor,
            // The parser's own message would show the character.
            UnexpectedCharacter { .. } => {
                let problem = "a character is not allowed here".to_owned();
                return Self::Yaml { problem, fix: "quote the value, or remove the character if it is invisible" };
            }
            TabNotAllowed | TabInBlockIndentation | TabAtBlockScalarStart | TabInIndentation | TabInPlainScalar => {
                "indent with spaces"
            }
            UnclosedQuotedScalar
            | DocumentIndicatorInQuotedScalar
            | InvalidQuotedScalarIndent
            | InvalidTrailingSingleQuotedScalar
            | InvalidTrailingDoubleQuotedScalar => "check that each quote is closed, here and above",
            CommentNotSeparated => "put a space before the `#`",
            UnknownQuotedScalarEscape | InvalidQuotedScalarHexEscape => "double the backslash, or use single quotes",
            UnclosedFlowCollection { .. }
            | MismatchedFlowCollectionEnd { .. }
            | MisplacedFlowCollectionEnd
            | ExpectedFlowMappingSeparator
            | ExpectedFlowSequenceSeparator => "check the commas and brackets, here and above",
            _ => "check the indentation here and just above, and quote any value that holds `: `",
        };
        Self::Yaml { problem: kind.to_string(), fix }
    }
}

/// Replaces a syntax error by its likelier cause, if one shows between `from_line` and the error.
pub(super) fn diagnose(error: Error, text: &str, from_line: usize) -> Error {
    let (Some(to_line), Cause::Yaml { .. } | Cause::CollectionAsKey) = (error.line, &error.cause) else {
        return error;
    };
    let suspects = (1..=to_line).zip(text.lines()).skip(from_line.min(to_line).saturating_sub(1));
    for (number, line) in suspects {
        // Braces in quotes or comments, as in alerting rules, break nothing.
        let bare = line.split(['"', '\'', '#']).next().unwrap_or_default();
        if bare.contains("{{") || bare.contains("{%") {
            return Cause::Template.at(number);
        }
        if bare.starts_with("```") {
            return Cause::CodeFence.at(number);
        }
        if bare.contains('\u{a0}') {
            return Cause::NoBreakSpace.at(number);
        }
    }
    error
}
