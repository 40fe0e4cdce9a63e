//! Applies a JSON Patch in place, wholly or not at all, within limits.
//!
//! The `json-patch` crate rounds numbers, cannot check limits between two operations, and its
//! `test` distinguishes `1` from `1.0`.

use jsonptr::Pointer;
use wire_core::{Json, Kind, Limits, MemberPosition};

use super::fault::Quoted;
use super::{Fault, Rule};
use crate::model::PatchOp;

/// Only `copy` makes a value outgrow the stream that built it, so only copies are rationed.
const COPY_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    State,
    Activity,
}

#[derive(Debug)]
pub(crate) struct Patcher {
    pub depth: usize,
    /// The memory that copies take, less what has been removed since.
    copied: usize,
}

enum Failure {
    Missing,
    Different,
    IntoItself,
    TooDeep,
    TooLarge,
}

/// How to take back one step. The value that a step takes out is carried to the step before it.
enum Undo<'a> {
    /// Take out what was inserted.
    Remove(&'a Pointer),
    /// Take out what is there and put this back.
    Overwrite(&'a Pointer, Json<'static>),
    /// Insert this, or for a move the carried value.
    Insert(&'a Pointer, Option<Json<'static>>, MemberPosition),
}

impl Default for Patcher {
    fn default() -> Self {
        Self::new(Limits::DEFAULT.depth)
    }
}

impl Patcher {
    pub fn new(depth: usize) -> Self {
        Self { depth, copied: 0 }
    }

    /// Notes that a value is gone, which makes room for copies.
    pub fn release(&mut self, value: &Json<'static>) {
        if self.copied > 0 {
            self.copied = self.copied.saturating_sub(value.max_text_bytes());
        }
    }

    pub fn edit(
        &mut self,
        doc: &mut Json<'static>,
        ops: &[PatchOp],
        to: Target,
    ) -> Result<(), Box<Fault>> {
        let (field, noun) = match to {
            Target::State => ("delta", "the state"),
            Target::Activity => ("patch", "the activity"),
        };
        let (mut log, copied) = (Vec::new(), self.copied);
        let mut result = ops.iter().enumerate().try_for_each(|(index, op)| {
            self.step(doc, op, &mut log).map_err(|(failure, member, pointer)| {
                self.explain(failure, pointer, noun)
                    .path(format!("{field}[{index}].{member}"))
                    .into()
            })
        });
        if result.is_ok() && to == Target::Activity && doc.kind() != Kind::Object {
            let fault = Rule::Act9.error("the patch makes the activity's content no object");
            result = Err(fault.path(field).into());
        }
        if result.is_err() {
            roll_back(doc, log);
            self.copied = copied;
            return result;
        }
        for undo in &log {
            if let Undo::Overwrite(_, gone) | Undo::Insert(_, Some(gone), _) = undo {
                self.release(gone);
            }
        }
        Ok(())
    }

    /// A failure comes with the member of the operation that is at fault, and that member's value.
    fn step<'a>(
        &mut self,
        doc: &mut Json<'static>,
        op: &'a PatchOp,
        log: &mut Vec<Undo<'a>>,
    ) -> Result<(), (Failure, &'static str, &'a str)> {
        let (path, from) = pointers(op);
        let at_path = |failure| (failure, "path", path);
        let from = from.unwrap_or_default();
        let no_source = || (Failure::Missing, "from", from);
        let target = Pointer::parse(path).map_err(|_| at_path(Failure::Missing))?;
        let source = Pointer::parse(from).map_err(|_| no_source())?;
        let max_depth = self.depth.checked_sub(count_tokens(path));
        let fits = |value: &mut Json<'static>| max_depth.is_some_and(|it| value.nests_within(it));
        let copy_of = |value: &Json<'_>| {
            let mut copy = value.to_compact();
            if fits(&mut copy) { Ok(copy) } else { Err(at_path(Failure::TooDeep)) }
        };
        let nowhere = || at_path(Failure::Missing);
        let placed = match op {
            PatchOp::Test { value, .. } => {
                let is_equal = doc.test(path, value).ok_or_else(nowhere)?;
                return if is_equal { Ok(()) } else { Err(at_path(Failure::Different)) };
            }
            PatchOp::Remove { .. } => {
                let (removed, position) = doc.remove(path).ok_or_else(nowhere)?;
                log.push(Undo::Insert(target, Some(removed), position));
                return Ok(());
            }
            PatchOp::Replace { value, .. } => doc.replace(path, copy_of(value)?).map(Some),
            PatchOp::Add { value, .. } => doc.add(path, copy_of(value)?),
            PatchOp::Copy { .. } => {
                let value = doc.resolve(from).ok_or_else(no_source)?;
                self.copied += value.max_text_bytes();
                if self.copied > COPY_BYTES {
                    return Err(at_path(Failure::TooLarge));
                }
                let copy = copy_of(value)?;
                doc.add(path, copy)
            }
            PatchOp::Move { .. } if target.starts_with(source) => {
                doc.resolve(from).ok_or_else(no_source)?;
                return if source == target { Ok(()) } else { Err(at_path(Failure::IntoItself)) };
            }
            PatchOp::Move { .. } => {
                let (mut value, position) = doc.remove(from).ok_or_else(no_source)?;
                if count_tokens(path) > count_tokens(from) && !fits(&mut value) {
                    log.push(Undo::Insert(source, Some(value), position));
                    return Err(at_path(Failure::TooDeep));
                }
                let (placed, unplaced) = match doc.add(path, value) {
                    Ok(old) => (Some(old), None),
                    Err(value) => (None, Some(value)),
                };
                log.push(Undo::Insert(source, unplaced, position));
                Ok(placed.ok_or_else(nowhere)?)
            }
        };
        let old = placed.map_err(|_| nowhere())?;
        log.push(old.map_or(Undo::Remove(target), |old| Undo::Overwrite(target, old)));
        Ok(())
    }

    fn explain(&self, failure: Failure, pointer: &str, noun: &str) -> Fault {
        let pointer = Quoted(pointer);
        let why = match failure {
            Failure::Missing => format!("it has no {pointer}"),
            Failure::Different => format!("the test of {pointer} fails"),
            Failure::IntoItself => format!("{pointer} is inside the value that is moved"),
            Failure::TooDeep => {
                let message = format!("the patch nests {noun} over {} levels deep", self.depth);
                return Rule::Limit1.fatal(message);
            }
            Failure::TooLarge => {
                let limit = COPY_BYTES >> 20;
                return Rule::Limit1.fatal(format!("copies grow {noun} by over {limit} MiB"));
            }
        };
        let fault = Rule::Snap5.warning(format!("the patch does not apply to {noun}: {why}"));
        fault.hint("a client skips the whole patch; send a snapshot when its copy may differ")
    }
}

fn count_tokens(pointer: &str) -> usize {
    pointer.bytes().filter(|&byte| byte == b'/').count()
}

/// An operation's `path` and `from`.
pub(crate) fn pointers(op: &PatchOp) -> (&str, Option<&str>) {
    match op {
        PatchOp::Add { path, .. }
        | PatchOp::Remove { path, .. }
        | PatchOp::Replace { path, .. }
        | PatchOp::Test { path, .. } => (path, None),
        PatchOp::Move { from, path, .. } | PatchOp::Copy { from, path, .. } => (path, Some(from)),
    }
}

/// About the size of the keys and values that a patch adds, as JSON text.
pub(super) fn carried_bytes(ops: &[PatchOp]) -> usize {
    let sizes = ops.iter().map(|op| match op {
        PatchOp::Add { path, value, .. } => path.len() + value.as_str().len(),
        PatchOp::Replace { value, .. } => value.as_str().len(),
        PatchOp::Move { path, .. } | PatchOp::Copy { path, .. } => path.len(),
        _ => 0,
    });
    sizes.sum()
}

fn roll_back(doc: &mut Json<'static>, log: Vec<Undo<'_>>) {
    let mut carried = None;
    for undo in log.into_iter().rev() {
        carried = match undo {
            Undo::Remove(pointer) => undo_add(doc, pointer),
            Undo::Overwrite(pointer, old) => doc.replace(pointer.as_str(), old).ok(),
            Undo::Insert(pointer, old, position) => {
                old.or(carried).and_then(|old| doc.restore(pointer.as_str(), old, position).ok()?)
            }
        };
    }
}

/// Removes the value that was just added at `pointer`, which for `-` is the last element.
fn undo_add(doc: &mut Json<'static>, pointer: &Pointer) -> Option<Json<'static>> {
    let removed = match pointer.as_str().strip_suffix("/-") {
        Some(parent) if let Some(length) = doc.array_length(parent) => {
            doc.remove(&format!("{parent}/{}", length.checked_sub(1)?))
        }
        _ => doc.remove(pointer.as_str()),
    };
    removed.map(|(value, _)| value)
}
