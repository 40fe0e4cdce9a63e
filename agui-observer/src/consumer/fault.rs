//! What is wrong with a stream, and where.

use std::fmt;

use super::Rule;
use crate::render::Printable;

/// The place of an event in a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// Counts events from 1 as they were received, before chunks are expanded.
    pub event: u64,
    /// The line where the event starts; the event's number if the input has no lines.
    pub line: u64,
}

/// How much a [`Fault`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// A broken SHOULD, or something that is legal but probably not meant.
    Warning,
    /// A broken MUST that a consumer reads past.
    Error,
    /// A broken MUST for which a consumer rejects the stream.
    Fatal,
}

/// One broken rule. Text from the stream is escaped and cut short wherever a fault quotes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The rule.
    pub rule: Rule,
    /// How much it matters.
    pub level: Level,
    /// The offending event; zero for a document that is read alone.
    pub at: Position,
    /// The offending value, such as `messages[2].id`; empty for the whole event.
    pub path: String,
    /// The event that opened the item, or that the offending one contradicts.
    pub opened: Option<Position>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The byte of the event's text where it stops being JSON, or where a misspelt key starts.
    pub offset: Option<usize>,
    /// The known event type that an unknown one differs from only in spelling.
    pub intended_type: Option<&'static str>,
}

impl Rule {
    pub(super) fn fatal(self, message: impl Into<String>) -> Fault {
        self.broken(Level::Fatal, message)
    }

    pub(super) fn error(self, message: impl Into<String>) -> Fault {
        self.broken(Level::Error, message)
    }

    pub(super) fn warning(self, message: impl Into<String>) -> Fault {
        self.broken(Level::Warning, message)
    }

    #[cold]
    pub(super) fn broken(self, level: Level, message: impl Into<String>) -> Fault {
        Fault {
            rule: self,
            level,
            at: Position::default(),
            path: String::new(),
            opened: None,
            message: message.into(),
            hint: None,
            offset: None,
            intended_type: None,
        }
    }
}

impl Fault {
    pub(super) fn path(self, path: impl AsRef<str>) -> Self {
        // An unknown member's name comes from the stream.
        Self { path: printable(path.as_ref()), ..self }
    }

    /// The run input has no position, so what came from there points nowhere.
    pub(super) fn opened(self, at: Position) -> Self {
        Self { opened: (at.event > 0).then_some(at), ..self }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rule)?;
        if self.at.event > 0 {
            write!(f, " at event {}", self.at.event)?;
        }
        write!(f, ": {}", self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for Fault {}

/// Stream text without quotes, safe for a terminal and of bounded length.
pub(super) fn printable(text: &str) -> String {
    let (head, ellipsis) = cut(text, 200);
    format!("{}{ellipsis}", Printable::line(head))
}

/// Stream text in quotes, safe for a terminal and of bounded length.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, ellipsis) = cut(self.0, 80);
        write!(f, "{head:?}{ellipsis}")
    }
}

fn cut(text: &str, bytes: usize) -> (&str, &'static str) {
    let end = text.floor_char_boundary(bytes);
    (&text[..end], if end < text.len() { "…" } else { "" })
}

/// Whoever an attribution tag, or its absence, stands for.
pub(super) struct Whose<'a>(pub Option<&'a str>);

impl fmt::Display for Whose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(id) => write!(f, "subagent {}", Quoted(id)),
            None => f.write_str("the parent agent"),
        }
    }
}
