//! Containers whose changes can be taken back until they are committed.
//!
//! A change is made in place, so one item's later steps build on its earlier ones, and the row
//! that it replaced is set aside. Neither committing nor discarding can fail, and only the rows
//! that change are ever copied.

use std::hash::{Hash, Hasher};

use indexmap::Equivalent;
use wire_core::WireValue;

use super::MessageKind;
use super::map::{Map, push_tightly};
use super::state::Id;

/// Numbers an agent of the run; each has its own keys in every table.
pub(crate) type Scope = u64;

pub(crate) const ROOT: Scope = 0;

/// The room that a busy table keeps for the changes of the next item.
const USUAL_CHANGES: usize = 8;

/// Names a row. `N` is `&str` to look one up, and [`Id`] once it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<N>(pub Scope, pub Slot<N>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot<N> {
    Number(u64),
    Latest(MessageKind),
    Name(N),
}

impl Key<&'static str> {
    pub const fn number(scope: Scope, number: u64) -> Self {
        Self(scope, Slot::Number(number))
    }
}

impl<N> Key<N> {
    pub fn name(scope: Scope, name: N) -> Self {
        Self(scope, Slot::Name(name))
    }
}

impl Key<Id> {
    pub fn as_name(&self) -> Option<&str> {
        if let Slot::Name(name) = &self.1 { Some(name) } else { None }
    }
}

impl<N> Slot<N> {
    pub fn as_number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    fn map<M>(self, convert: impl FnOnce(N) -> M) -> Slot<M> {
        match self {
            Self::Number(number) => Slot::Number(number),
            Self::Latest(kind) => Slot::Latest(kind),
            Self::Name(name) => Slot::Name(convert(name)),
        }
    }
}

/// By hand, so that both forms of a name hash alike and a number takes one step.
impl<N: AsRef<str>> Hash for Slot<N> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Number(number) => hasher.write_u64(*number),
            Self::Latest(kind) => kind.hash(hasher),
            Self::Name(name) => hasher.write(name.as_ref().as_bytes()),
        }
    }
}

impl Equivalent<Slot<Id>> for Slot<&str> {
    #[inline]
    fn equivalent(&self, stored: &Slot<Id>) -> bool {
        match (self, stored) {
            (Self::Number(a), Slot::Number(b)) => a == b,
            (Self::Latest(a), Slot::Latest(b)) => a == b,
            (Self::Name(a), Slot::Name(b)) => **a == **b,
            _ => false,
        }
    }
}

/// A map that takes no memory until it is used.
#[derive(Clone, Debug)]
pub(crate) struct Table<V> {
    rows: Option<Box<Rows<V>>>,
    is_changed: bool,
}

#[derive(Clone, Debug)]
struct Rows<V> {
    root: Map<Slot<Id>, V>,
    /// Only the children that have rows.
    children: Map<Scope, Map<Slot<Id>, V>>,
    /// What each changed key held before, the oldest change first.
    undo: Vec<(Key<Id>, Option<V>)>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { rows: None, is_changed: false }
    }
}

impl<V> Default for Rows<V> {
    fn default() -> Self {
        Self { root: Map::default(), children: Map::default(), undo: Vec::new() }
    }
}

impl<V> Rows<V> {
    #[inline]
    fn of(&self, scope: Scope) -> Option<&Map<Slot<Id>, V>> {
        if scope == ROOT { Some(&self.root) } else { self.children.get(&scope) }
    }

    #[inline]
    fn of_mut(&mut self, scope: Scope) -> Option<&mut Map<Slot<Id>, V>> {
        if scope == ROOT { Some(&mut self.root) } else { Some(self.children.get_mut(&scope)?.1) }
    }

    fn insert(&mut self, Key(scope, slot): Key<Id>, value: V) -> Option<V> {
        if let Some(rows) = self.of_mut(scope) {
            return rows.insert(slot, value);
        }
        self.children.insert(scope, Map::Few(vec![(slot, value)]));
        None
    }

    fn remove(
        &mut self,
        scope: Scope,
        slot: &(impl Hash + Equivalent<Slot<Id>>),
    ) -> Option<(Slot<Id>, V)> {
        let rows = self.of_mut(scope)?;
        let removed = rows.remove(slot);
        if scope != ROOT && rows.is_empty() {
            self.children.remove(&scope);
        }
        removed
    }

    fn set_aside(&mut self, key: Key<Id>, old: Option<V>) {
        // Of consecutive changes to one row, only the first needs to be taken back.
        if self.undo.last().is_none_or(|last| last.0 != key) {
            push_tightly(&mut self.undo, (key, old));
        }
    }
}

impl<V: Clone> Table<V> {
    #[inline]
    pub fn get(&self, key: Key<&str>) -> Option<&V> {
        self.rows.as_ref()?.of(key.0)?.get(&key.1)
    }

    /// A name that is given as an [`Id`] is shared, not copied.
    pub fn put(&mut self, key: Key<impl Into<Id>>, value: V) {
        let (rows, key) = (self.rows.get_or_insert_default(), Key(key.0, key.1.map(Into::into)));
        let old = rows.insert(key.clone(), value);
        rows.set_aside(key, old);
        self.is_changed = true;
    }

    /// Changes a row, if it exists.
    pub fn update(&mut self, key: Key<&str>, change: impl FnOnce(&mut V)) {
        let Some(rows) = &mut self.rows else { return };
        let is_set_aside =
            rows.undo.last().is_some_and(|(last, _)| last.0 == key.0 && key.1.equivalent(&last.1));
        let Some((slot, value)) = rows.of_mut(key.0).and_then(|rows| rows.get_mut(&key.1)) else {
            return;
        };
        let old = (!is_set_aside).then(|| (Key(key.0, slot.clone()), Some(value.clone())));
        change(value);
        old.into_iter().for_each(|old| push_tightly(&mut rows.undo, old));
        self.is_changed = true;
    }

    pub fn remove(&mut self, key: Key<&str>) {
        self.remove_slot(key.0, &key.1);
    }

    fn remove_slot(&mut self, scope: Scope, slot: &(impl Hash + Equivalent<Slot<Id>>)) {
        if let Some(rows) = &mut self.rows
            && let Some((slot, old)) = rows.remove(scope, slot)
        {
            rows.set_aside(Key(scope, slot), Some(old));
            self.is_changed = true;
        }
    }

    /// The rows of one scope, or of all, in no order.
    pub fn iter(&self, scope: Option<Scope>) -> impl Iterator<Item = (Scope, &Slot<Id>, &V)> {
        let (rows, first) = (self.rows.as_deref(), scope.unwrap_or(ROOT));
        let own = rows.and_then(|rows| Some((first, rows.of(first)?)));
        let children = rows.filter(|_| scope.is_none()).into_iter();
        let children = children.flat_map(|rows| rows.children.iter());
        let maps = own.into_iter().chain(children.map(|(&scope, rows)| (scope, rows)));
        maps.flat_map(|(scope, rows)| rows.iter().map(move |(slot, value)| (scope, slot, value)))
    }

    /// Copies of the rows of one scope, or of all, in key order.
    pub fn rows(&self, scope: Option<Scope>) -> Vec<(Key<Id>, V)> {
        let mut rows = Vec::new();
        let copy = |(scope, slot, value)| (Key(scope, Slot::clone(slot)), V::clone(value));
        self.iter(scope).for_each(|row| rows.push(copy(row)));
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        rows
    }

    /// Removes the rows of one scope, or of all.
    pub fn clear(&mut self, scope: Option<Scope>) {
        let mut keys = Vec::new();
        self.iter(scope).for_each(|(scope, slot, _)| keys.push((scope, slot.clone())));
        keys.iter().rev().for_each(|(scope, slot)| self.remove_slot(*scope, slot));
    }

    #[inline]
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    #[inline]
    pub fn commit(&mut self) {
        if self.is_changed
            && let Some(rows) = &mut self.rows
        {
            rows.undo.clear();
            rows.undo.shrink_to(if matches!(rows.root, Map::Few(_)) { 0 } else { USUAL_CHANGES });
            self.is_changed = false;
        }
    }

    pub fn discard(&mut self) {
        let Some(rows) = &mut self.rows else { return };
        while let Some((key, old)) = rows.undo.pop() {
            match old {
                Some(old) => drop(rows.insert(key, old)),
                None => drop(rows.remove(key.0, &key.1)),
            }
        }
        self.commit();
    }

    pub fn save(&self) -> Vec<Row<V>> {
        let row = |(Key(scope, slot), value)| {
            let mut row = Row { scope, number: None, latest: None, name: None, value };
            match slot {
                Slot::Number(number) => row.number = Some(number),
                Slot::Latest(kind) => row.latest = Some(kind),
                Slot::Name(name) => row.name = Some(name),
            }
            row
        };
        self.rows(None).into_iter().map(row).collect()
    }

    pub fn load(rows: Vec<Row<V>>) -> Self {
        let mut table = Self::default();
        for row in rows {
            let slot = match (row.name, row.latest) {
                (Some(name), _) => Slot::Name(name),
                (None, Some(kind)) => Slot::Latest(kind),
                (None, None) => Slot::Number(row.number.unwrap_or_default()),
            };
            table.rows.get_or_insert_default().insert(Key(row.scope, slot), row.value);
        }
        table
    }
}

/// A row of a table in exported state.
#[derive(WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Row<V> {
    scope: Scope,
    number: Option<u64>,
    latest: Option<MessageKind>,
    name: Option<Id>,
    value: V,
}

/// A few words of state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cell<T> {
    committed: T,
    pub planned: T,
}

impl<T: Copy> Cell<T> {
    pub fn load(value: T) -> Self {
        Self { committed: value, planned: value }
    }

    pub fn committed(&self) -> &T {
        &self.committed
    }

    #[inline]
    pub fn commit(&mut self) {
        self.committed = self.planned;
    }

    /// Changes the value for good, between plans.
    #[inline]
    pub fn set(&mut self, change: impl Fn(&mut T)) {
        change(&mut self.committed);
        change(&mut self.planned);
    }

    pub fn discard(&mut self) {
        self.planned = self.committed;
    }
}
