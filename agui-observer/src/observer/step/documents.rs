//! The state and activities: documents that the client holds a copy of.

use std::borrow::Cow;

use wire_core::{DecodeError, Json, JsonObject, Limits, Reader, Walker, WireDecode, WireValue};

use super::Step;
use crate::consumer::patch::{Patcher, Target, pointers};
use crate::model::{ActivityDelta, ActivitySnapshot, PatchOp, StateDelta, StateSnapshot};
use crate::observer::diff::{Outline, diff};
use crate::observer::error::{ErrorKind, ObserveError, Result};
use crate::observer::state::{Id, State};
use crate::observer::table::{Key, ROOT};
use crate::tree::{ALREADY_CHECKED, encode};

/// The state with its patches applied.
pub(crate) type Parsed = Json<'static>;

const SHARED: Key<&str> = Key::number(ROOT, 0);

/// Lets no damaged export overflow the stack.
const STORED: Limits = ALREADY_CHECKED.with_depth(1000);

/// Compact JSON, kept as text so that the next version can be compared with it byte by byte.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    text: Json<'static>,
    outline: Option<Outline>,
}

/// The state is `base` with the rows of `state_patches` applied.
#[derive(Clone, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct SharedState {
    base: Document,
    patch_bytes: usize,
    client: ClientCopy,
}

#[derive(Clone, Debug, WireValue)]
#[wire(tag = "is", decode)]
enum ClientCopy {
    Current,
    /// A processor omitted a change.
    Behind {
        copy: Document,
    },
    Unknown,
}

#[derive(Clone, Debug, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Activity {
    id: Id,
    /// The type and content of the client's copy, if it has one.
    kind: Option<Id>,
    content: Option<Document>,
    /// How many message snapshots came before that copy. A later one may have dropped it.
    snapshots: u64,
}

impl WireValue for Document {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.str(self.text.as_str())
    }
}

impl<'de> WireDecode<'de> for Document {
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        let text = reader.string()?;
        Ok(Self::new(&Reader::new(&text).limits(STORED).document()?))
    }
}

impl Document {
    fn new(json: &Json<'_>) -> Self {
        Self { text: json.to_compact(), outline: None }
    }

    /// The next version, with the patch to it unless a snapshot is smaller or safer.
    fn after(old: Option<&Self>, new: &Json<'_>) -> (Self, Option<Vec<PatchOp>>) {
        if let Some(same) = old.filter(|old| old.text == *new) {
            return (same.clone(), Some(Vec::new()));
        }
        let found = old.and_then(|old| diff(old.text.as_str(), old.outline.as_ref(), new.as_str()));
        let (patch, outline) = found.unzip();
        let patch = patch.filter(|patch| {
            let is_smaller =
                || encode(patch).is_ok_and(|it| it.as_str().len() < new.as_str().len());
            patch.is_empty() || is_safe(patch) && is_smaller()
        });
        (Self { text: new.to_compact(), outline: outline.flatten() }, patch)
    }
}

impl State {
    /// Takes note of the state that the client starts from.
    pub fn learn_state(&mut self, state: Option<&Json<'_>>) {
        let empty = JsonObject::default();
        match state.unwrap_or(&empty) {
            // A null says that there is no state, but no patch would apply to it.
            state if !state.is_null() => self.set_base(Document::new(state), ClientCopy::Current),
            _ => self.set_base(Document::new(&empty), ClientCopy::Unknown),
        }
    }

    fn set_base(&mut self, base: Document, client: ClientCopy) {
        self.shared_state.put(SHARED, SharedState { base, patch_bytes: 0, client });
        self.state_patches.clear(None);
        self.parsed_state = None;
    }

    /// The state as a value that patches apply to.
    fn take_parsed_state(&mut self) -> Result<Box<Parsed>> {
        if let Some(parsed) = self.parsed_state.take() {
            return Ok(parsed);
        }
        let base = self.shared_state.get(SHARED).map(|it| it.base.text.clone());
        let mut state = base.unwrap_or_else(|| JsonObject::default().into());
        for (_, patch) in self.state_patches.rows(None) {
            apply(&mut state, &read::<Vec<PatchOp>>(&patch)?, STORED.depth)?;
        }
        Ok(Box::new(state))
    }

    /// Keeps the patch that led to `state`, or that state once the patches outweigh it.
    fn record_patch(&mut self, patch: &[PatchOp], state: &Parsed) -> Result {
        let (text, key) = (encode(patch)?, Key::number(ROOT, self.next_number()));
        self.state_patches.put(key, text.as_str().into());
        self.shared_state.update(SHARED, |shared| shared.patch_bytes += text.as_str().len());
        if self
            .shared_state
            .get(SHARED)
            .is_some_and(|it| it.patch_bytes > it.base.text.as_str().len())
        {
            self.set_base(Document::new(state), ClientCopy::Current);
        }
        Ok(())
    }

    fn client_copy(&mut self) -> Result<Option<Document>> {
        let Some(shared) = self.shared_state.get(SHARED) else { return Ok(None) };
        Ok(match &shared.client {
            ClientCopy::Current if shared.patch_bytes == 0 => Some(shared.base.clone()),
            ClientCopy::Current => Some(Document::new(&*self.take_parsed_state()?)),
            ClientCopy::Behind { copy } => Some(copy.clone()),
            ClientCopy::Unknown => None,
        })
    }
}

impl From<Option<Document>> for ClientCopy {
    fn from(outdated: Option<Document>) -> Self {
        outdated.map_or(Self::Unknown, |copy| Self::Behind { copy })
    }
}

impl Step<'_, '_> {
    pub(super) fn set_state(&mut self, text: &Json<'_>) -> Result {
        let old = self.state.client_copy()?;
        let (new, patch) = Document::after(old.as_ref(), text);
        let sent = match patch {
            Some(delta) if delta.is_empty() => true,
            Some(delta) => self.out.send(StateDelta { delta, ..Default::default() })?,
            None => {
                self.out.send(StateSnapshot { snapshot: text.borrowed(), ..Default::default() })?
            }
        };
        self.state.set_base(new, if sent { ClientCopy::Current } else { old.into() });
        Ok(())
    }

    pub(super) fn patch_state(&mut self, patch: &[PatchOp]) -> Result {
        if patch.is_empty() {
            return Ok(());
        }
        let mut state = self.state.take_parsed_state()?;
        apply(&mut state, patch, self.out.output.settings.limits.depth)?;

        let client = self.state.shared_state.get(SHARED).map(|shared| &shared.client);
        if !matches!(client, Some(ClientCopy::Current)) || !is_safe(patch) {
            self.set_state(&state.to_compact())?;
        } else if self.out.send(StateDelta { delta: patch.to_vec(), ..Default::default() })? {
            self.state.record_patch(patch, &state)?;
        } else {
            let old = self.state.client_copy()?;
            self.state.set_base(Document::new(&state), old.into());
        }
        self.state.parsed_state = Some(state);
        Ok(())
    }

    pub(super) fn set_activity(
        &mut self,
        source: &str,
        kind: &str,
        text: &JsonObject<'_>,
    ) -> Result {
        let (key, snapshots) =
            (Key::name(self.scope(), source), self.state.progress.planned.snapshots);
        // If a snapshot gave its id to another message, it needs a new one.
        let old =
            self.state.activities.get(key).filter(|old| !self.state.taken.is_restated(&old.id));
        let mut activity = old.cloned().unwrap_or_else(|| Activity {
            id: self.state.taken.claim(source),
            kind: None,
            content: None,
            snapshots,
        });
        let is_current = activity.kind.as_deref() == Some(kind) && activity.snapshots == snapshots;
        let (new, patch) = Document::after(activity.content.as_ref().filter(|_| is_current), text);
        let (message_id, activity_type) = (Cow::Borrowed(&*activity.id), Cow::Borrowed(kind));
        let sent = match patch {
            Some(patch) if patch.is_empty() => true,
            Some(patch) => self.out.send(ActivityDelta {
                message_id,
                activity_type,
                patch,
                ..Default::default()
            })?,
            None => self.out.send(ActivitySnapshot {
                message_id,
                activity_type,
                content: text.borrowed(),
                ..Default::default()
            })?,
        };
        // The next patch must start from what the client has.
        if sent {
            activity =
                Activity { kind: Some(kind.into()), content: Some(new), snapshots, ..activity };
        }
        self.state.activities.put(key, activity);
        Ok(())
    }
}

fn read<'a, T: WireDecode<'a>>(text: &'a str) -> Result<T> {
    Ok(Reader::new(text).limits(STORED).document()?)
}

fn apply(state: &mut Parsed, patch: &[PatchOp], depth: usize) -> Result {
    let applied = Patcher::new(depth).edit(state, patch, Target::State);
    applied.map_err(|fault| ObserveError::new(ErrorKind::Patch, &fault.message))
}

/// JavaScript clients refuse to patch through some names, lest a prototype be changed.
fn is_safe(patch: &[PatchOp]) -> bool {
    let paths =
        patch.iter().map(pointers).flat_map(|(path, from)| [path, from.unwrap_or_default()]);
    let mut names = paths.flat_map(|path| path.split('/'));
    !names.any(|name| matches!(name, "__proto__" | "constructor" | "prototype"))
}
