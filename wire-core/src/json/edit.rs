//! In-place edits by JSON Pointer (RFC 6901): the primitives of JSON Patch.

use std::borrow::Cow;
use std::mem;

use super::tree::{Children, parse_index};
use super::{Json, Storage, scan};

/// The depth of shorter text is measured each time, and not cached.
const MIN_CACHED_DEPTH_BYTES: usize = 1024;

/// The position that a removed member had in its object. [`Json::restore`] takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberPosition(Option<usize>);

/// Edits by JSON Pointer.
///
/// The first access to an array or object scans its text once. Later edits do not read the rest of
/// the value, which keeps its text. Of a repeated key, an edited object keeps the last member.
///
/// ```
/// let mut json = wire_core::Json::parse(r#"{"z":[1e400],"a":1.50}"#)?;
/// json.add("/z/-", true.into()).unwrap();
/// assert_eq!(json.as_str(), r#"{"z":[1e400,true],"a":1.50}"#);
/// # Ok::<(), wire_core::DecodeError>(())
/// ```
impl Json<'static> {
    /// The value at `pointer`. It takes `&mut self` to index the containers on the path.
    pub fn resolve(&mut self, pointer: &str) -> Option<&Self> {
        self.descend(pointer).map(|value| &*value)
    }

    /// The element count of the array at `pointer`.
    pub fn array_length(&mut self, pointer: &str) -> Option<usize> {
        let Children::Array(array) = &self.descend(pointer)?.expand()?.children else {
            return None;
        };
        Some(array.len())
    }

    /// Overwrites the value at `pointer`, and returns the old one.
    ///
    /// # Errors
    ///
    /// Returns `value` if `pointer` selects nothing.
    pub fn replace(&mut self, pointer: &str, mut value: Self) -> Result<Self, Self> {
        let target = match pointer {
            "" => Some(self),
            _ => self
                .open_parent(pointer, Some(&mut value))
                .and_then(|(parent, token)| parent.get_mut(&token)),
        };
        match target {
            Some(target) => Ok(mem::replace(target, value)),
            None => Err(value),
        }
    }

    /// Inserts an element or sets a member, as JSON Patch's `add` does. Returns the value that is
    /// overwritten.
    ///
    /// # Errors
    ///
    /// Returns `value` if the parent does not exist or the index is out of range.
    pub fn add(&mut self, pointer: &str, value: Self) -> Result<Option<Self>, Self> {
        self.restore(pointer, value, MemberPosition(None))
    }

    /// As [`add`](Self::add), but a member returns to the `position` that
    /// [`remove`](Self::remove) reported.
    pub fn restore(
        &mut self,
        pointer: &str,
        mut value: Self,
        position: MemberPosition,
    ) -> Result<Option<Self>, Self> {
        if pointer.is_empty() {
            return Ok(Some(mem::replace(self, value)));
        }
        match self.open_parent(pointer, Some(&mut value)) {
            Some((Children::Object(members), key)) => {
                Ok(members.insert(Self::encode(&*key).as_str(), value, position.0))
            }
            Some((Children::Array(array), token)) => {
                let index = if token == "-" { Some(array.len()) } else { parse_index(&token) };
                match index.filter(|&index| index <= array.len()) {
                    Some(index) => array.insert(index, value),
                    None => return Err(value),
                }
                Ok(None)
            }
            None => Err(value),
        }
    }

    /// Removes the value at `pointer`. Removing the root leaves `null`.
    pub fn remove(&mut self, pointer: &str) -> Option<(Self, MemberPosition)> {
        if pointer.is_empty() {
            return Some((mem::take(self), MemberPosition(None)));
        }
        match self.open_parent(pointer, None)? {
            (Children::Object(members), key) => {
                members.remove(&key).map(|it| (it.value, MemberPosition(Some(it.position))))
            }
            (Children::Array(array), token) => {
                Some((array.remove(parse_index(&token)?)?, MemberPosition(None)))
            }
        }
    }

    /// Whether arrays and objects nest at most `max_depth` levels. The depth of a large value is
    /// cached, so that it is not measured each time it is moved.
    pub fn nests_within(&mut self, max_depth: usize) -> bool {
        if self.children().is_none() && self.as_str().len() / 2 <= max_depth {
            return true;
        }
        if let Storage::Tree(tree) = &mut self.0 {
            // The cached bound may be stale after a removal.
            tree.max_depth.take_if(|bound| *bound > max_depth);
        }
        self.depth_bound() <= max_depth
    }

    fn depth_bound(&mut self) -> usize {
        let depth = match &self.0 {
            Storage::Tree(tree) => tree.max_depth.unwrap_or_else(|| scan::depth(&tree.to_text())),
            _ if !self.as_str().starts_with(['[', '{']) => return 0,
            _ if self.as_str().len() < MIN_CACHED_DEPTH_BYTES => return scan::depth(self.as_str()),
            _ => scan::depth(self.as_str()),
        };
        self.expand().into_iter().for_each(|tree| tree.max_depth = Some(depth));
        depth
    }

    /// The value at `pointer`, for access that leaves its text unchanged.
    pub(super) fn descend(&mut self, pointer: &str) -> Option<&mut Self> {
        let mut tokens = pointer.split('/');
        tokens.next().filter(|prefix| prefix.is_empty())?;
        tokens.try_fold(self, |value, token| value.expand()?.children.get_mut(&unescape(token)))
    }

    /// The parent of the value at `pointer`, and the last token. Updates the caches on the path
    /// for an edit that inserts `new_value`.
    fn open_parent<'p>(
        &mut self,
        pointer: &'p str,
        mut new_value: Option<&mut Self>,
    ) -> Option<(&mut Children, Cow<'p, str>)> {
        let (mut value, mut rest) = (self, pointer.strip_prefix('/')?);
        loop {
            let tree = value.expand()?;
            tree.text.take();
            if let (Some(bound), Some(new_value)) = (&mut tree.max_depth, &mut new_value) {
                *bound = (*bound).max(rest.split('/').count() + new_value.depth_bound());
            }
            let Some(end) = rest.bytes().position(|byte| byte == b'/') else {
                return Some((&mut tree.children, unescape(rest)));
            };
            (value, rest) = (tree.children.get_mut(&unescape(&rest[..end]))?, &rest[end + 1..]);
        }
    }
}

fn unescape(token: &str) -> Cow<'_, str> {
    match token.as_bytes().contains(&b'~') {
        true => token.replace("~1", "/").replace("~0", "~").into(),
        false => token.into(),
    }
}
