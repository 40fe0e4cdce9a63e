//! An array or object that is expanded by one level. Its children stay text until they are edited.

use std::sync::OnceLock;

use super::array::Array;
use super::members::Members;
use super::{Json, Storage};
use crate::Kind;

#[derive(Clone)]
pub(super) struct Tree {
    pub children: Children,
    /// The serialized text, cached until the next edit.
    pub text: OnceLock<String>,
    /// An upper bound on the nesting depth, once it has been measured.
    pub max_depth: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Children {
    Array(Array),
    Object(Members),
}

impl Tree {
    pub fn as_str(&self) -> &str {
        self.text.get_or_init(|| self.to_text())
    }

    pub fn to_text(&self) -> String {
        let mut text = String::with_capacity(self.max_text_bytes());
        self.write(&mut text);
        text
    }

    /// An upper bound on the length of the text, so that its buffer is allocated once.
    fn max_text_bytes(&self) -> usize {
        match &self.children {
            Children::Array(array) => array.max_text_bytes(),
            Children::Object(members) => members.max_text_bytes(),
        }
    }

    fn write(&self, out: &mut String) {
        match &self.children {
            Children::Array(array) => array.write(out),
            Children::Object(members) => members.write(out),
        }
    }
}

impl Children {
    /// The child that an unescaped JSON Pointer token selects.
    pub fn get_mut(&mut self, token: &str) -> Option<&mut Json<'static>> {
        match self {
            Self::Array(array) => array.get_mut(parse_index(token)?),
            Self::Object(members) => members.get_mut(token),
        }
    }
}

/// RFC 6901 allows no sign and no leading zero.
pub(super) fn parse_index(token: &str) -> Option<usize> {
    token.parse().ok().filter(|_| token == "0" || !token.starts_with(['0', '+']))
}

/// Replaces the comma after the last child, if there is one, with `bracket`.
pub(super) fn close_container(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

impl Json<'static> {
    /// Expands an array or object by one level. Returns `None` for any other value.
    #[inline]
    pub(super) fn expand(&mut self) -> Option<&mut Tree> {
        if self.children().is_none() {
            self.expand_text();
        }
        if let Storage::Tree(tree) = &mut self.0 { Some(tree) } else { None }
    }

    fn expand_text(&mut self) {
        let children = match self.kind() {
            Kind::Array => Children::Array(Array::new(self)),
            Kind::Object => Children::Object(Members::new(std::mem::take(self))),
            _ => return,
        };
        self.0 = Storage::Tree(Box::new(Tree { children, text: OnceLock::new(), max_depth: None }));
    }

    /// The length of the text, without building it. After an edit it may be a little too high.
    pub fn max_text_bytes(&self) -> usize {
        match &self.0 {
            Storage::Tree(tree) => tree.max_text_bytes(),
            _ => self.as_str().len(),
        }
    }

    /// Appends the text and a comma, without caching the text.
    pub(super) fn write_item(&self, out: &mut String) {
        match &self.0 {
            Storage::Tree(tree) => tree.write(out),
            _ => out.push_str(self.as_str()),
        }
        out.push(',');
    }
}
