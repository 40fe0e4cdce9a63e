//! A hash map that is as small as its rows while it has few.
//!
//! An idle observer has a handful of maps with one row each, and a server holds thousands of idle
//! observers.

use std::hash::Hash;
use std::mem;

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};

const FEW: usize = 8;

#[derive(Clone, Debug)]
pub(super) enum Map<K, V> {
    Few(Vec<(K, V)>),
    /// Unlike a `HashMap`, it lists its rows in a time that follows their present number.
    Many(Box<IndexMap<K, V, RandomState>>),
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl<K: Hash + Eq, V> Map<K, V> {
    #[inline]
    pub fn get(&self, key: &(impl Hash + Equivalent<K>)) -> Option<&V> {
        match self {
            Self::Few(rows) => rows.iter().find(|row| key.equivalent(&row.0)).map(|row| &row.1),
            Self::Many(rows) => rows.get(key),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, key: &(impl Hash + Equivalent<K>)) -> Option<(&K, &mut V)> {
        match self {
            Self::Few(rows) => {
                rows.iter_mut().find(|row| key.equivalent(&row.0)).map(|row| (&row.0, &mut row.1))
            }
            Self::Many(rows) => rows.get_key_value_mut(key),
        }
    }

    /// Returns the value that was there.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let rows = match self {
            Self::Few(rows) => rows,
            Self::Many(rows) => return rows.insert(key, value),
        };
        if let Some(row) = rows.iter_mut().find(|row| row.0 == key) {
            return Some(mem::replace(&mut row.1, value));
        }
        push_tightly(rows, (key, value));
        if rows.len() > FEW {
            *self = Self::Many(Box::new(mem::take(rows).into_iter().collect()));
        }
        None
    }

    pub fn remove(&mut self, key: &(impl Hash + Equivalent<K>)) -> Option<(K, V)> {
        match self {
            Self::Few(rows) => {
                rows.iter().position(|row| key.equivalent(&row.0)).map(|at| rows.swap_remove(at))
            }
            Self::Many(rows) => rows.swap_remove_entry(key),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The rows, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (few, many) = match self {
            Self::Few(rows) => (&rows[..], None),
            Self::Many(rows) => (&[][..], Some(&**rows)),
        };
        few.iter().map(|row| (&row.0, &row.1)).chain(many.into_iter().flatten())
    }
}

/// Leaves no spare room in a short list.
pub(super) fn push_tightly<T>(list: &mut Vec<T>, item: T) {
    if list.len() < 2 {
        list.reserve_exact(1);
    }
    list.push(item);
}
