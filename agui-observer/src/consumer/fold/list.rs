//! Messages in order and by id, with constant-time insertion and removal anywhere.
//!
//! A result goes after the message that made its call, which may be far from the end. So each
//! message stays in its slot, and a ring of links gives their order.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::model::{Encrypted, Message, MessageBody};

#[derive(Debug, Default)]
pub struct List {
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    first: usize,
    /// The hash of each id, with its slot. Should an id be used twice, the first message has it.
    by_id: HashTable<(u64, usize)>,
    hasher: RandomState,
    /// The slot that was asked for last, which most often is asked for next.
    recent: usize,
}

#[derive(Debug)]
pub struct Slot {
    pub message: Message,
    /// This slot, or a later one up to which only results and activities follow it.
    pub last_result: usize,
    /// Set while a snapshot that has the message is applied.
    pub is_restated: bool,
    pub standing: Standing,
    previous: usize,
    next: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    HasItsId,
    /// An earlier message has the same id.
    Shadowed,
    Vacant,
}

impl List {
    pub fn iter(&self) -> Iter<'_> {
        Iter { slots: &self.slots, front: self.first, back: self.first, left: self.len() }
    }

    fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn after(&self, slot: usize) -> Option<usize> {
        Some(self[slot].next).filter(|&next| next != self.first)
    }

    /// The nearest slot at or before `slot` that has a message. No message may have been inserted
    /// since `slot` had one.
    pub fn held_at_or_before(&self, mut slot: usize) -> usize {
        while self[slot].standing == Standing::Vacant {
            slot = self[slot].previous;
        }
        slot
    }

    #[inline]
    pub fn find(&self, id: &str) -> Option<usize> {
        let has_id = |slot: &Slot| slot.message.id == id && slot.standing == Standing::HasItsId;
        if self.slots.get(self.recent).is_some_and(has_id) {
            return Some(self.recent);
        }
        self.look_up(self.hasher.hash_one(id), id)
    }

    #[inline]
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Message> {
        self.recent = self.find(id)?;
        Some(&mut self.slots[self.recent].message)
    }

    fn look_up(&self, hash: u64, id: &str) -> Option<usize> {
        let found =
            self.by_id.find(hash, |&(own, slot)| own == hash && self[slot].message.id == id);
        found.map(|&(_, slot)| slot)
    }

    /// Adds a message after the one in the slot `before`, or at the end.
    pub fn insert(&mut self, before: Option<usize>, message: Message) -> usize {
        let is_first = self.len() == 0;
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        let (mut previous, mut next) = (slot, slot);
        if is_first {
            self.first = slot;
        } else {
            previous = before.unwrap_or(self[self.first].previous);
            next = std::mem::replace(&mut self[previous].next, slot);
            self[next].previous = slot;
        }
        let hash = self.hasher.hash_one(&*message.id);
        let mut standing = Standing::Shadowed;
        if self.look_up(hash, &message.id).is_none() {
            self.by_id.insert_unique(hash, (hash, slot), |&(hash, _)| hash);
            standing = Standing::HasItsId;
        }
        let new = Slot { message, last_result: slot, is_restated: false, standing, previous, next };
        match self.slots.get_mut(slot) {
            Some(vacant) => *vacant = new,
            None => self.slots.push(new),
        }
        self.recent = slot;
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        let body =
            MessageBody::Reasoning { content: String::new(), encrypted: Encrypted::default() };
        let nothing = Message::new(String::new(), body);
        let gone = std::mem::replace(&mut self[slot].message, nothing);
        let hash = self.hasher.hash_one(&*gone.id);
        if let Ok(entry) = self.by_id.find_entry(hash, |&(_, holder)| holder == slot) {
            entry.remove();
        }
        let Slot { previous, next, .. } = self[slot];
        (self[previous].next, self[next].previous) = (next, previous);
        if self.first == slot {
            self.first = next;
        }
        self[slot].standing = Standing::Vacant;
        self.vacant.push(slot);
    }
}

impl Index<usize> for List {
    type Output = Slot;

    #[inline]
    fn index(&self, slot: usize) -> &Slot {
        &self.slots[slot]
    }
}

impl IndexMut<usize> for List {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut Slot {
        &mut self.slots[slot]
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    slots: &'a [Slot],
    front: usize,
    /// The slot after the last that is left.
    back: usize,
    left: usize,
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a Message;

    fn next(&mut self) -> Option<&'a Message> {
        self.left = self.left.checked_sub(1)?;
        let slot = &self.slots[self.front];
        self.front = slot.next;
        Some(&slot.message)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    fn last(mut self) -> Option<&'a Message> {
        self.next_back()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        self.back = self.slots[self.back].previous;
        Some(&self.slots[self.back].message)
    }
}

impl ExactSizeIterator for Iter<'_> {}
