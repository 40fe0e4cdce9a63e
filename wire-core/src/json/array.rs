//! The elements of an expanded array, in chunks: an edit decodes and shifts only one chunk.

use std::collections::VecDeque;

use super::tree::close_container;
use super::{Json, scan};

/// The element count of a chunk of text. A decoded chunk is split at twice this count.
const CHUNK_LENGTH: usize = 512;

#[derive(Clone)]
pub(super) struct Array {
    /// No chunk is empty.
    chunks: VecDeque<Chunk>,
    length: usize,
}

#[derive(Clone)]
enum Chunk {
    /// `list` is the text of `length` elements with commas between them.
    Text {
        list: Json<'static>,
        length: usize,
    },
    Elements(VecDeque<Json<'static>>),
}

impl Chunk {
    fn len(&self) -> usize {
        match self {
            Self::Text { length, .. } => *length,
            Self::Elements(elements) => elements.len(),
        }
    }

    fn decode(&mut self) -> &mut VecDeque<Json<'static>> {
        match self {
            Self::Elements(elements) => elements,
            Self::Text { list, length } => {
                let mut elements = VecDeque::with_capacity(*length);
                elements.extend(scan::values(list.as_str()).map(|element| list.slice(element)));
                *self = Self::Elements(elements);
                self.decode()
            }
        }
    }
}

impl Array {
    pub fn new(source: &Json<'_>) -> Self {
        let mut array = Self { chunks: VecDeque::with_capacity(1), length: 0 };
        let mut rest = &source.as_str()[1..];
        while rest.len() > 1 {
            let (length, bytes) = scan::values(rest)
                .take(CHUNK_LENGTH)
                .fold((0, 0), |(length, bytes), element| (length + 1, bytes + element.len() + 1));
            array.chunks.push_back(Chunk::Text { list: source.slice(&rest[..bytes - 1]), length });
            array.length += length;
            rest = &rest[bytes..];
        }
        array
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// The index of the chunk that contains element `index`, and the index within that chunk.
    /// The search starts at the nearer end.
    fn locate(&self, index: usize) -> Option<(usize, usize)> {
        let mut chunks = self.chunks.iter().map(Chunk::len).enumerate();
        if index < self.length / 2 {
            let mut end = 0;
            return chunks.find_map(|(chunk_index, length)| {
                end += length;
                (index < end).then(|| (chunk_index, index + length - end))
            });
        }
        let mut start = Some(self.length).filter(|&length| index < length)?;
        chunks.rev().find_map(|(chunk_index, length)| {
            start -= length;
            Some((chunk_index, index.checked_sub(start)?))
        })
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut Json<'static>> {
        let (chunk_index, index) = self.locate(index)?;
        self.chunks[chunk_index].decode().get_mut(index)
    }

    /// Inserts `value` before element `index`, or appends it if there is no such element.
    pub fn insert(&mut self, index: usize, value: Json<'static>) {
        if self.chunks.is_empty() {
            self.chunks.push_back(Chunk::Elements(VecDeque::new()));
        }
        let last = self.chunks.len() - 1;
        let (chunk_index, index) = self.locate(index).unwrap_or((last, self.chunks[last].len()));
        let elements = self.chunks[chunk_index].decode();
        elements.insert(index, value);
        if elements.len() == 2 * CHUNK_LENGTH {
            let second_half = elements.split_off(CHUNK_LENGTH);
            elements.shrink_to_fit();
            self.chunks.insert(chunk_index + 1, Chunk::Elements(second_half));
        }
        self.length += 1;
    }

    pub fn remove(&mut self, index: usize) -> Option<Json<'static>> {
        let (chunk_index, index) = self.locate(index)?;
        let removed = self.chunks[chunk_index].decode().remove(index);
        if self.chunks[chunk_index].len() == 0 {
            self.chunks.remove(chunk_index);
        }
        self.length -= 1;
        removed
    }

    fn items(&self) -> impl Iterator<Item = &Json<'static>> {
        self.chunks.iter().flat_map(|chunk| {
            let (front, back) = match chunk {
                Chunk::Text { list, .. } => (std::slice::from_ref(list), &[][..]),
                Chunk::Elements(elements) => elements.as_slices(),
            };
            front.iter().chain(back)
        })
    }

    pub fn max_text_bytes(&self) -> usize {
        2 + self.items().map(|item| item.max_text_bytes() + 1).sum::<usize>()
    }

    pub fn write(&self, out: &mut String) {
        out.push('[');
        self.items().for_each(|item| item.write_item(out));
        close_container(out, ']');
    }
}
