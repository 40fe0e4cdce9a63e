//! The shared state: exact JSON, and a `Value` view of it that is built on demand.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use jsonptr::Pointer;
use serde::{Serialize, Serializer};
use serde_json::Value;
use wire_core::{Json, JsonObject, Walker, WireValue};

use crate::consumer::Fault;
use crate::consumer::patch::{Patcher, Target};
use crate::model::PatchOp;

/// The view is dropped after this many operations without a read, so that it costs nothing more.
const MAX_UNREAD_OPERATIONS: usize = 64;
/// With serde_json's `preserve_order`, removal keeps the key order of an object up to this size.
const MAX_ORDERED_KEYS: usize = 256;

/// The shared state.
///
/// [`as_json`](Self::as_json), `Display` and serialization give its exact text, with the key order
/// and the numbers that the stream had. It also dereferences to a [`Value`], as in `state["tide"]`,
/// which is converted as [`Json::to_value`] does on first use and then follows each patch.
pub struct State {
    json: Json<'static>,
    view: OnceLock<Value>,
    unread_operation_count: AtomicUsize,
}

impl State {
    pub(super) fn new(json: Json<'static>) -> Self {
        Self { json, view: OnceLock::new(), unread_operation_count: AtomicUsize::new(0) }
    }

    /// The exact JSON.
    pub fn as_json(&self) -> &Json<'static> {
        &self.json
    }

    pub(super) fn apply_patch(
        &mut self,
        patcher: &mut Patcher,
        patch: &[PatchOp],
    ) -> Result<(), Box<Fault>> {
        patcher.edit(&mut self.json, patch, Target::State)?;
        if let Some(view) = self.view.get_mut() {
            let unread_count = self.unread_operation_count.get_mut();
            *unread_count += patch.len();
            if *unread_count > MAX_UNREAD_OPERATIONS
                || patch.iter().try_for_each(|op| replay(view, op)).is_none()
            {
                self.view.take();
            }
        }
        Ok(())
    }
}

/// Repeats on `view` an operation that has been applied to the exact JSON.
fn replay(view: &mut Value, op: &PatchOp) -> Option<()> {
    let (path, value) = match op {
        PatchOp::Test { .. } => return Some(()),
        PatchOp::Move { from, path, .. } if from == path => return Some(()),
        PatchOp::Remove { path, .. } => return remove(view, path).map(drop),
        PatchOp::Replace { path, value, .. } => {
            return view.pointer_mut(path).map(|target| *target = value.to_value());
        }
        PatchOp::Add { path, value, .. } => (path, value.to_value()),
        PatchOp::Copy { from, path, .. } => (path, view.pointer(from)?.clone()),
        PatchOp::Move { from, path, .. } => (path, remove(view, from)?),
    };
    let (parent, token) = Pointer::parse(path).ok()?.split_back()?;
    match parent.resolve_mut(view).ok()? {
        Value::Array(items) => {
            items.insert(token.to_index().ok()?.for_len_incl(items.len()).ok()?, value);
        }
        object => drop(object.as_object_mut()?.insert(token.decoded().into_owned(), value)),
    }
    Some(())
}

fn remove(view: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, token) = Pointer::parse(pointer).ok()?.split_back()?;
    let key = token.decoded();
    match parent.resolve_mut(view).ok()? {
        Value::Array(items) => {
            Some(items.remove(token.to_index().ok()?.for_len(items.len()).ok()?))
        }
        Value::Object(members) if members.len() <= MAX_ORDERED_KEYS => {
            let removed = members.get_mut(&*key)?.take();
            members.retain(|other, _| *other != key);
            Some(removed)
        }
        object => object.as_object_mut()?.remove(&*key),
    }
}

/// `{}`.
impl Default for State {
    fn default() -> Self {
        Self::new(JsonObject::default().into())
    }
}

impl Deref for State {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.unread_operation_count.store(0, Ordering::Relaxed);
        self.view.get_or_init(|| self.json.to_value())
    }
}

/// Compares by value, as JSON Patch's `test` does.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.json.to_compact().test("", &other.json) == Some(true)
    }
}

impl<T: ?Sized> PartialEq<T> for State
where
    Value: PartialEq<T>,
{
    fn eq(&self, other: &T) -> bool {
        **self == *other
    }
}

impl WireValue for State {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        self.json.walk(walker)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.json, f)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.json, f)
    }
}
