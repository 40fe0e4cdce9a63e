//! The way to a position, such as `messages[2].content`.

use std::fmt::Write;

use super::string_end;
use crate::Reader;

/// Retraces valid JSON, so that the parser need not keep a path. Positions that are asked for in
/// order take one pass.
pub(super) struct Tracer<'a> {
    text: &'a str,
    at: usize,
    steps: Vec<Step<'a>>,
}

enum Step<'a> {
    Index(usize),
    /// The key, with its quotes, once it has been passed.
    Key(Option<&'a str>),
}

impl<'a> Tracer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0, steps: Vec::new() }
    }

    pub(super) fn path_at(&mut self, offset: usize) -> String {
        if offset < self.at {
            *self = Self::new(self.text);
        }
        self.advance(offset);

        let mut path = String::new();
        for step in &self.steps {
            let _infallible = match step {
                Step::Index(index) => write!(path, "[{index}]"),
                Step::Key(quoted) => match quoted.and_then(|key| Reader::new(key).string().ok()) {
                    Some(key) if !is_plain(&key) => write!(path, "[{:?}]", shortened(&key)),
                    Some(key) if path.is_empty() => write!(path, "{}", shortened(&key)),
                    Some(key) => write!(path, ".{}", shortened(&key)),
                    None => Ok(()),
                },
            };
        }
        path
    }

    fn advance(&mut self, offset: usize) {
        let bytes = self.text.as_bytes();
        while self.at < offset.min(bytes.len()) {
            let start = self.at;
            self.at += 1;
            match (bytes[start], self.steps.last_mut()) {
                (b'{', _) => self.steps.push(Step::Key(None)),
                (b'[', _) => self.steps.push(Step::Index(0)),
                (b'}' | b']', _) => drop(self.steps.pop()),
                (b',', Some(Step::Index(index))) => *index += 1,
                (b',', Some(Step::Key(key))) => *key = None,
                (b'"', step) => {
                    self.at = string_end(bytes, self.at);
                    if let Some(Step::Key(key @ None)) = step {
                        *key = self.text.get(start..self.at);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Keeps the input's text from swelling a message.
pub(super) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

fn is_plain(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}
