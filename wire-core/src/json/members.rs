//! The members of an expanded object. One that has not been accessed for an edit costs only its
//! offset in the source text.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::tree::close_container;
use super::{Json, Storage, scan};

#[derive(Clone)]
pub(super) struct Members {
    source: Json<'static>,
    /// The offsets in `source` of the members that are still only there, by key.
    offsets: HashTable<u32>,
    /// The length of the text of those members, each with its comma. Repeated keys count too.
    source_bytes: usize,
    decoded: HashTable<Member>,
    hasher: RandomState,
    next_position: usize,
}

#[derive(Clone)]
pub(super) struct Member {
    quoted_key: Box<str>,
    /// Orders the members: the offset in `source`, or a larger number for an added member.
    pub position: usize,
    pub value: Json<'static>,
}

impl Member {
    fn has_key(&self, key: &str) -> bool {
        has_key(&self.quoted_key, key)
    }
}

/// Whether the quoted key at the start of `text` is `key`.
fn has_key(text: &str, key: &str) -> bool {
    let is_plain = || !key.bytes().any(|byte| matches!(byte, b'"' | b'\\'));
    text[1..].strip_prefix(key).is_some_and(|rest| rest.starts_with('"') && is_plain())
        || decode_key(text) == key
}

fn decode_key(text: &str) -> Cow<'_, str> {
    let quoted_key = scan::first_key(text);
    match quoted_key.as_bytes().contains(&b'\\') {
        true => scan::unquote(quoted_key),
        false => Cow::Borrowed(&quoted_key[1..quoted_key.len() - 1]),
    }
}

impl Members {
    /// Of a repeated key, the last member is kept.
    pub fn new(source: Json<'static>) -> Self {
        let (text, hasher) = (source.as_str(), RandomState::default());
        let (mut offsets, mut offset) = (HashTable::<u32>::new(), 1);
        let key_at = |offset: &u32| decode_key(&text[*offset as usize..]);
        let mut past_u32 = Vec::new();
        for (quoted_key, value) in scan::members(text) {
            if let Ok(offset) = u32::try_from(offset) {
                let key = decode_key(quoted_key);
                let rehash = |other: &u32| hasher.hash_one(key_at(other));
                offsets.entry(hasher.hash_one(&key), |it| key_at(it) == key, rehash).insert(offset);
            } else {
                past_u32.push((Box::<str>::from(quoted_key), source.slice(value)));
            }
            offset += quoted_key.len() + value.len() + 2;
        }
        let (source_bytes, next_position, decoded) = (text.len(), text.len(), HashTable::new());
        let mut members = Self { source, offsets, source_bytes, decoded, hasher, next_position };
        for (quoted_key, value) in past_u32 {
            members.insert(&quoted_key, value, None);
        }
        members
    }

    pub fn len(&self) -> usize {
        self.offsets.len() + self.decoded.len()
    }

    pub fn get(&self, key: &str) -> Option<Json<'_>> {
        let (hash, text) = (self.hasher.hash_one(key), self.source.as_str());
        if let Some(member) = self.decoded.find(hash, |member| member.has_key(key)) {
            return Some(member.value.borrowed());
        }
        let offset = self.offsets.find(hash, |&offset| has_key(&text[offset as usize..], key))?;
        Some(Json(Storage::Borrowed(scan::first_member(&text[*offset as usize..]).1)))
    }

    /// The entry of `key` in `decoded`. A member that is still in `source` is moved there first.
    fn entry(&mut self, key: &str) -> Entry<'_, Member> {
        let Self { source, offsets, decoded, hasher, source_bytes, .. } = self;
        let (hash, text) = (hasher.hash_one(key), source.as_str());
        let rehash = |member: &Member| hasher.hash_one(decode_key(&member.quoted_key));
        let Ok(found) = offsets.find_entry(hash, |&offset| has_key(&text[offset as usize..], key))
        else {
            return decoded.entry(hash, |member| member.has_key(key), rehash);
        };
        let position = found.remove().0 as usize;
        let (quoted_key, value) = scan::first_member(&text[position..]);
        *source_bytes -= quoted_key.len() + value.len() + 2;
        let member = Member { quoted_key: quoted_key.into(), position, value: source.slice(value) };
        if offsets.is_empty() {
            (*source, *offsets, *source_bytes) = Default::default();
        }
        Entry::Occupied(decoded.insert_unique(hash, member, rehash))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'static>> {
        let Entry::Occupied(entry) = self.entry(key) else { return None };
        Some(&mut entry.into_mut().value)
    }

    /// Returns the value that is overwritten. A new member goes to `position`, or else to the end.
    pub fn insert(
        &mut self,
        quoted_key: &str,
        value: Json<'static>,
        position: Option<usize>,
    ) -> Option<Json<'static>> {
        self.next_position += 1;
        let position = position.unwrap_or(self.next_position);
        match self.entry(&decode_key(quoted_key)) {
            Entry::Occupied(entry) => Some(std::mem::replace(&mut entry.into_mut().value, value)),
            Entry::Vacant(entry) => {
                entry.insert(Member { quoted_key: quoted_key.into(), position, value });
                None
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Member> {
        let Entry::Occupied(entry) = self.entry(key) else { return None };
        Some(entry.remove().0)
    }

    pub fn max_text_bytes(&self) -> usize {
        let bytes = |member: &Member| member.quoted_key.len() + member.value.max_text_bytes() + 2;
        2 + self.source_bytes + self.decoded.iter().map(bytes).sum::<usize>()
    }

    pub fn write(&self, out: &mut String) {
        let mut offsets = Vec::from_iter(self.offsets.iter().copied());
        let mut decoded = Vec::from_iter(&self.decoded);
        offsets.sort_unstable();
        decoded.sort_unstable_by_key(|member| member.position);
        let mut offsets = offsets.into_iter().map(|offset| offset as usize).peekable();
        let mut write_source_before = |position: usize, out: &mut String| {
            while let Some(offset) = offsets.next_if(|&offset| offset < position) {
                let (quoted_key, value) = scan::first_member(&self.source.as_str()[offset..]);
                out.extend([quoted_key, ":", value, ","]);
            }
        };
        out.push('{');
        for member in decoded {
            write_source_before(member.position, out);
            out.extend([&member.quoted_key, ":"]);
            member.value.write_item(out);
        }
        write_source_before(usize::MAX, out);
        close_container(out, '}');
    }
}
