//! Rejoins a character that a source cut between two deltas, as the halves of a surrogate pair.

use std::borrow::Cow;

use wire_core::{NoteKind, Reader};

use crate::observer::error::Result;
use crate::observer::table::Key;
use crate::observer::{Item, Plan};

/// What is sent for a half whose other half never comes.
pub(super) const LOST_HALF: &str = "\u{fffd}";

/// The halves at the edges of a delta. The reader left U+FFFD in the place of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Halves {
    leading: Option<u16>,
    trailing: Option<u16>,
}

impl Halves {
    /// Those of the string that `reader` has read at one of `paths`.
    #[inline]
    pub fn at(reader: &Reader<'_>, paths: &[&str]) -> Self {
        // Tracing a path passes over the line again, and most notes are of unknown fields.
        if !reader.notes().iter().any(|note| matches!(note.kind, NoteKind::LoneSurrogate { .. })) {
            return Self::default();
        }
        let found = reader.notes_with_paths().find_map(|(note, path)| match note.kind {
            NoteKind::LoneSurrogate { leading, trailing } if paths.contains(&&*path) => {
                Some(Self { leading, trailing })
            }
            _ => None,
        });
        found.unwrap_or_default()
    }

    /// The delta with `held` before it, and without its own last half.
    fn rejoin<'a>(self, held: Option<u16>, delta: &'a str) -> Cow<'a, str> {
        let delta = self.trailing.and(delta.strip_suffix(LOST_HALF)).unwrap_or(delta);
        let Some(held) = held else { return delta.into() };
        let pair: Vec<_> = [held].into_iter().chain(self.leading).collect();
        let rest = self.leading.and(delta.strip_prefix(LOST_HALF)).unwrap_or(delta);
        (String::from_utf16_lossy(&pair) + rest).into()
    }
}

impl Plan<'_> {
    /// Adds a `Delta` or `CallArgs` whose text may begin or end with half a character.
    #[inline(always)]
    pub(crate) fn push_delta(&mut self, item: Item<'_>, halves: Halves) -> Result {
        if halves == Halves::default() { self.push(item) } else { self.push_cut(item, halves) }
    }

    #[cold]
    fn push_cut(&mut self, item: Item<'_>, halves: Halves) -> Result {
        let (scope, mut held) = (self.scope(), None);
        match item {
            Item::Delta { message, text } => {
                self.push(Item::Start)?;
                let key = Key::number(scope, self.step(&item).ensure_open(&message)?);
                self.state.messages.update(key, |open| held = open.half.take());
                self.push(Item::Delta { message, text: &halves.rejoin(held, text) })?;
                self.state.messages.update(key, |open| open.half = halves.trailing);
            }
            Item::CallArgs { id, delta } => {
                let key =
                    |plan: &Self| Some(Key::number(scope, plan.state.latest_call(scope, id)?.0));
                if let Some(key) = key(self) {
                    self.state.calls.update(key, |call| held = call.half.take());
                }
                self.push(Item::CallArgs { id, delta: &halves.rejoin(held, delta) })?;
                if let Some(key) = key(self) {
                    self.state.calls.update(key, |call| call.half = halves.trailing);
                }
            }
            other => self.push(other)?,
        }
        Ok(())
    }
}
