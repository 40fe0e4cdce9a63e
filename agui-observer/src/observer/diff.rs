//! The patch between two JSON texts, found without parsing what they have in common.
//!
//! An [`Outline`] says where the members of the old text end. Runs of members that the new text
//! repeats are then passed over by comparing bytes, and only what differs is read.

use std::borrow::{Borrow, Cow};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use jsonptr::Token;
use wire_core::{Json, JsonObject, Reader};

use crate::model::PatchOp;
use crate::tree::ALREADY_CHECKED;

/// A shorter container is read again when it changes, and keeps no outline.
const OUTLINED_BYTES: usize = 512;
/// The length of `{"op":"add","path":""}`, which no operation is below.
const OPERATION_BYTES: usize = 22;
/// In a document up to this size, memory and scan time need no bound relative to its size.
const SMALL_DOCUMENT_BYTES: usize = 256 << 10;
/// In a larger document, an outline needs this much text per member, twice the size of a [`Member`].
const MIN_BYTES_PER_MEMBER: usize = 32;
/// The text is scanned once per level of nesting around a change. Past this many times its length,
/// a snapshot is sent, so that the time stays linear.
const MAX_SCAN_COUNT: usize = 16;
/// An operation takes more memory than its text. A patch may have this many, or one per
/// [`OUTLINED_BYTES`] of the document if that is more.
const MAX_OPERATION_COUNT: usize = 10_000;

/// The members of a compact object, or the elements of an array.
pub(super) type Outline = Arc<Vec<Member>>;

#[derive(Clone, Debug)]
pub(super) struct Member {
    /// The length of the key with its quotes and colon; 0 in an array.
    key: u32,
    value: u32,
    /// Known once something inside the value has changed.
    outline: Option<Outline>,
}

/// The patch from `old` to `new`, with the outline of `new`. There is none if it is sure to be
/// longer than `new`, if it passes the bounds above, or if an object repeats a key.
pub(super) fn diff(
    old: &str,
    outline: Option<&Outline>,
    new: &str,
) -> Option<(Vec<PatchOp>, Option<Outline>)> {
    let total_bytes = old.len() + new.len();
    // Lengths and offsets are stored as `u32`.
    u32::try_from(total_bytes).ok()?;
    let mut differ = Differ {
        patch: Vec::new(),
        path: String::new(),
        room: new.len(),
        max_operation_count: MAX_OPERATION_COUNT.max(new.len() / OUTLINED_BYTES),
        scan_budget: old.len().max(SMALL_DOCUMENT_BYTES).saturating_mul(MAX_SCAN_COUNT),
        is_small: new.len() <= SMALL_DOCUMENT_BYTES,
    };
    let (_, outline) = differ.value(old, outline, new)?;
    Some((differ.patch, outline))
}

struct Differ {
    patch: Vec<PatchOp>,
    path: String,
    /// How many more bytes the patch may take.
    room: usize,
    max_operation_count: usize,
    /// How many more bytes of the old text may be scanned.
    scan_budget: usize,
    is_small: bool,
}

/// The members of a new container that have been compared.
struct Progress {
    count: usize,
    /// The offset of the bracket or comma after them.
    offset: usize,
    /// `None` once it is too large for the text that it describes.
    outline: Option<Vec<Member>>,
    /// The bytes of their text, less [`MIN_BYTES_PER_MEMBER`] for each.
    outline_budget: isize,
}

impl Progress {
    fn extend(&mut self, members: &[Member]) {
        self.count += members.len();
        let (mut bytes, mut own_bytes) = (0, 0);
        for member in members {
            bytes += member.stride();
            // A long member's bytes pay for its own outline, so only the first ones count here.
            own_bytes += member.stride().min(OUTLINED_BYTES);
        }
        self.offset += bytes;
        self.outline_budget += own_bytes as isize;
        self.outline_budget -= (members.len() * MIN_BYTES_PER_MEMBER) as isize;
        self.outline.take_if(|_| self.outline_budget < -(SMALL_DOCUMENT_BYTES as isize));
        self.outline.iter_mut().for_each(|outline| outline.extend_from_slice(members));
    }

    fn push(&mut self, key: usize, (value, outline): (usize, Option<Outline>)) {
        self.extend(&[Member { key: key as u32, value: value as u32, outline }]);
    }
}

impl Differ {
    /// Compares `old` with the value that `new` begins with, and gives that one's length.
    fn value(
        &mut self,
        old: &str,
        outline: Option<&Outline>,
        new: &str,
    ) -> Option<(usize, Option<Outline>)> {
        if !old.starts_with(['{', '[']) || old.bytes().next() != new.bytes().next() {
            let new = first_value(new)?;
            if !is_respelling(old, new) {
                let (path, value) = self.operands(new)?;
                self.patch.push(PatchOp::Replace { path, value, extra: JsonObject::default() });
            }
            return Some((new.len(), None));
        }
        // A short container is scanned once; a long one twice, to avoid storing its members.
        let is_short = outline.is_none() && old.len() < OUTLINED_BYTES;
        let scanned = is_short.then(|| Vec::from_iter(scan_members(old, 0)));
        let was = outline.map(|members| &members[..]).or(scanned.as_deref());
        if outline.is_none() {
            self.scan_budget = self.scan_budget.checked_sub(old.len())?;
            if old.starts_with('{') {
                KeyIndex::new(old, was, new)?;
            }
        }
        let done = self.container(old, was, new)?;
        let length = 1 + done.offset.max(1);
        let mut outline =
            done.outline.filter(|_| length >= OUTLINED_BYTES && done.outline_budget >= 0);
        outline.iter_mut().for_each(Vec::shrink_to_fit);
        Some((length, outline.map(Arc::new)))
    }

    fn container(&mut self, old: &str, was: Option<&[Member]>, new: &str) -> Option<Progress> {
        let is_object = old.starts_with('{');
        let mut done = Progress {
            count: 0,
            offset: 0,
            outline: Some(Vec::with_capacity(was.map_or(0, <[_]>::len))),
            outline_budget: if self.is_small { isize::MAX / 2 } else { 0 },
        };
        // The offset of the bracket or comma before the next old member.
        let mut old_at = 0;
        loop {
            let same_end = done.offset + common_prefix(&old[old_at..], &new[done.offset..]);
            // A member is unchanged if the comma or bracket after it is too.
            let (start, mut end) = (done.offset, done.offset);
            let mut is_unchanged = |member: &Member| {
                end += member.stride();
                end < same_end
            };
            let changed = match was {
                Some(was) => {
                    let rest = &was[done.count..];
                    let count = rest.iter().take_while(|member| is_unchanged(member)).count();
                    done.extend(&rest[..count]);
                    rest.get(count).map(Cow::Borrowed)
                }
                None => scan_members(old, old_at).map(Cow::<Member>::Owned).find(|member| {
                    let is_changed = !is_unchanged(member);
                    if !is_changed {
                        done.extend(std::slice::from_ref(member));
                    }
                    is_changed
                }),
            };
            old_at += done.offset - start;

            let Some(member) = changed else { break };
            let (key, value) = member.split(&old[old_at + 1..]);
            if !has_member(new, done.offset) || !new[done.offset + 1..].starts_with(key) {
                break;
            }
            let name = if is_object { name(key)? } else { done.count.to_string().into() };
            let rest = &new[done.offset + 1 + key.len()..];
            let compared = self.within(&name, |it| it.value(value, member.outline.as_ref(), rest));
            done.push(key.len(), compared?);
            old_at += member.stride();
        }

        if has_member(old, old_at) || has_member(new, done.offset) {
            match is_object {
                true => self.match_by_key(old, old_at, was, new, &mut done)?,
                false => {
                    let scanned_count = || done.count + scan_members(old, old_at).count();
                    self.resize(was.map_or_else(scanned_count, <[_]>::len), new, &mut done)?;
                }
            }
        }
        Some(done)
    }

    /// Adds to the end of an array or removes from it.
    fn resize(&mut self, old_count: usize, new: &str, done: &mut Progress) -> Option<()> {
        for index in (done.count..old_count).rev() {
            self.within(&index.to_string(), Self::remove)?;
        }
        while has_member(new, done.offset) {
            let rest = &new[done.offset + 1..];
            done.push(0, (self.within(&done.count.to_string(), |it| it.add(rest))?, None));
        }
        Some(())
    }

    /// Continues from `old_at`, where the keys of two objects stopped being the same.
    fn match_by_key(
        &mut self,
        old: &str,
        old_at: usize,
        was: Option<&[Member]>,
        new: &str,
        done: &mut Progress,
    ) -> Option<()> {
        let mut keys = KeyIndex::new(old, was, new)?;
        let outlined: Vec<_> = with_offsets(was.unwrap_or_default()).collect();
        let is_unmatched = |offset: &usize| (old_at..old.len()).contains(offset);
        while has_member(new, done.offset) {
            let key = first_key(&new[done.offset + 1..])?;
            let (name, rest) = (name(key)?, &new[done.offset + 1 + key.len()..]);
            let compared = match keys.insert(&name, old.len() + done.offset) {
                None => (self.within(&name, |it| it.add(rest))?, None),
                Some(offset) if is_unmatched(&offset) => {
                    let member = match outlined.binary_search_by_key(&offset, |entry| entry.0) {
                        Ok(index) => outlined[index].1.clone(),
                        Err(_) => scan_members(old, offset).next()?,
                    };
                    match member.split(&old[offset + 1..]).1 {
                        value if begins_with_value(rest, value) => (value.len(), member.outline),
                        value => {
                            self.within(&name, |it| it.value(value, member.outline.as_ref(), rest))?
                        }
                    }
                }
                Some(_) => return None,
            };
            done.push(key.len(), compared);
        }
        let removed = keys.offsets.iter().map(|&offset| offset as usize).filter(is_unmatched);
        let mut removed: Vec<_> = removed.take(self.max_operation_count + 1).collect();
        removed.sort_unstable();
        removed.into_iter().try_for_each(|at| self.within(&name(&old[at + 1..])?, Self::remove))
    }

    fn within<T>(&mut self, name: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.path.len();
        self.path.push('/');
        self.path += Token::new(name).encoded();
        let done = work(self);
        self.path.truncate(outer);
        done
    }

    /// Adds the value that `new` begins with, and gives its length.
    fn add(&mut self, new: &str) -> Option<usize> {
        let new = first_value(new)?;
        let (path, value) = self.operands(new)?;
        self.patch.push(PatchOp::Add { path, value, extra: JsonObject::default() });
        Some(new.len())
    }

    fn remove(&mut self) -> Option<()> {
        self.spend(0)?;
        self.patch.push(PatchOp::Remove { path: self.path.clone(), extra: JsonObject::default() });
        Some(())
    }

    fn operands(&mut self, value: &str) -> Option<(String, Json<'static>)> {
        self.spend(value.len())?;
        Some((
            self.path.clone(),
            Reader::new(value).limits(ALREADY_CHECKED).document::<Json<'_>>().ok()?.into_owned(),
        ))
    }

    fn spend(&mut self, value_bytes: usize) -> Option<()> {
        self.room = self.room.checked_sub(OPERATION_BYTES + self.path.len() + value_bytes)?;
        (self.patch.len() < self.max_operation_count).then_some(())
    }
}

impl Member {
    /// The distance to the next member.
    fn stride(&self) -> usize {
        (self.key + self.value + 1) as usize
    }

    /// The key and the value that `text` begins with.
    fn split<'t>(&self, text: &'t str) -> (&'t str, &'t str) {
        text[..self.stride() - 1].split_at(self.key as usize)
    }
}

/// The members of an old and a new object by key, at four bytes each.
struct KeyIndex<'t> {
    /// The offset of the bracket or comma before each member, as if `new` followed `old`.
    offsets: HashTable<u32>,
    hasher: RandomState,
    old: &'t str,
    new: &'t str,
}

impl<'t> KeyIndex<'t> {
    /// Indexes `old`. `None` if it repeats a key: which value counts is the client's choice.
    fn new(old: &'t str, outline: Option<&[Member]>, new: &'t str) -> Option<Self> {
        let offsets = HashTable::with_capacity(outline.map_or(0, <[_]>::len));
        let mut index = Self { offsets, hasher: RandomState::default(), old, new };
        let mut add = |at: usize| index.insert(&name(&old[at + 1..])?, at).is_none().then_some(());
        match outline {
            Some(members) => with_offsets(members).try_for_each(|(offset, _)| add(offset))?,
            None => with_offsets(scan_members(old, 0)).try_for_each(|(offset, _)| add(offset))?,
        }
        Some(index)
    }

    /// Returns the offset that `key` had before.
    fn insert(&mut self, key: &str, offset: usize) -> Option<usize> {
        let key_at = |&offset: &u32| {
            let text = match (offset as usize).checked_sub(self.old.len()) {
                Some(offset) => &self.new[offset + 1..],
                None => &self.old[offset as usize + 1..],
            };
            name(text).unwrap_or_default()
        };
        let (hash, rehash) =
            (self.hasher.hash_one(key), |it: &u32| self.hasher.hash_one(key_at(it)));
        match self.offsets.entry(hash, |other| key_at(other) == key, rehash) {
            Entry::Occupied(entry) => {
                Some(std::mem::replace(entry.into_mut(), offset as u32) as usize)
            }
            Entry::Vacant(entry) => {
                entry.insert(offset as u32);
                None
            }
        }
    }
}

/// Each member with the offset of the bracket or comma before it.
fn with_offsets<M: Borrow<Member>>(
    members: impl IntoIterator<Item = M>,
) -> impl Iterator<Item = (usize, M)> {
    members.into_iter().scan(0, |offset, member| {
        let start = *offset;
        *offset += member.borrow().stride();
        Some((start, member))
    })
}

/// The members of `container` that follow the bracket or comma at `offset`.
fn scan_members(container: &str, mut offset: usize) -> impl Iterator<Item = Member> {
    std::iter::from_fn(move || {
        let rest = has_member(container, offset).then(|| &container[offset + 1..])?;
        let key = if container.starts_with('{') { first_key(rest)?.len() } else { 0 };
        let value = first_value(&rest[key..])?.len();
        offset += key + value + 1;
        Some(Member { key: key as u32, value: value as u32, outline: None })
    })
}

/// The key that `text` begins with, with its quotes and colon.
fn first_key(text: &str) -> Option<&str> {
    text.get(..first_value(text)?.len() + 1)
}

/// Whether a member follows the bracket or comma at `at`.
fn has_member(container: &str, at: usize) -> bool {
    match container.as_bytes().get(at..) {
        Some([b',', ..]) => true,
        Some([_, next, ..]) => at == 0 && !matches!(next, b']' | b'}'),
        _ => false,
    }
}

fn first_value(text: &str) -> Option<&str> {
    Reader::new(text).limits(ALREADY_CHECKED).skip().ok()
}

fn begins_with_value(text: &str, value: &str) -> bool {
    text.strip_prefix(value).is_some_and(|rest| rest.starts_with([',', '}']))
}

/// What a key says. One with half a surrogate pair cannot stand in a path.
fn name(key: &str) -> Option<Cow<'_, str>> {
    let mut reader = Reader::new(key);
    reader.string().ok().filter(|_| reader.notes().is_empty())
}

/// Whether two texts are the same scalar, as `"é"` and `"\u00e9"` are. A number keeps its spelling.
fn is_respelling(old: &str, new: &str) -> bool {
    let has_escape = old.contains('\\') || new.contains('\\');
    old == new || has_escape && name(old).is_some_and(|old| Some(old) == name(new))
}

fn common_prefix(a: &str, b: &str) -> usize {
    let mut same = 0;
    for size in [1024, 32, 1] {
        let [a, b] = [a, b].map(|text| text.as_bytes()[same..].chunks_exact(size));
        same += size * a.zip(b).take_while(|(a, b)| a == b).count();
    }
    same
}
