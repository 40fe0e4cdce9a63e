//! Follows state and activities, in bounded memory, to learn whether their patches apply.

use wire_core::{Json, JsonObject};

use crate::consumer::ById;
use crate::consumer::fold::is_activity;
use crate::consumer::patch::{self, Patcher, Target};
use crate::consumer::sink::Out;
use crate::model::{Event, PatchOp, RunAgentInput};

/// Past this many bytes from the stream, documents are forgotten until their next snapshot.
const BUDGET: usize = 8 << 20;

#[derive(Debug, Default)]
pub(super) struct Documents {
    /// `None` while it is unknown, as it is before a snapshot if the input is.
    state: Option<Followed>,
    /// Whether the request or an event has set the state. An echoed input then leaves it unchanged.
    is_state_set: bool,
    activities: ById<Followed>,
    /// A state or an activity may exist that is not followed here.
    forgot: bool,
    bytes: usize,
    pub patcher: Patcher,
}

#[derive(Debug)]
struct Followed {
    value: Json<'static>,
    bytes: usize,
}

impl Documents {
    pub fn start_from(&mut self, input: &RunAgentInput) {
        let value = input.state.clone().unwrap_or_else(|| JsonObject::default().into());
        self.set_state(Some(Followed { value, bytes: 0 }));
        self.is_state_set = input.state.is_some();
    }

    pub fn forget(&mut self) {
        let patcher = Patcher::new(self.patcher.depth);
        *self = Self { patcher, forgot: true, is_state_set: true, ..Self::default() };
    }

    pub fn follow(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        match event {
            Event::RunStarted(e) => {
                if let Some(input) = &e.input
                    && !self.is_state_set
                {
                    self.start_from(input);
                }
            }
            Event::StateSnapshot(e) => {
                self.is_state_set = true;
                let document = self.admit(&e.snapshot);
                self.set_state(document);
            }
            Event::StateDelta(e) => {
                self.is_state_set = true;
                if let Some(state) = self.state.take() {
                    self.state = self.patch(state, &e.delta, Target::State, out);
                }
            }
            Event::ActivitySnapshot(e) => {
                let may_exist = self.forgot || self.activities.contains_key(&*e.message_id);
                if e.replace != Some(false) || !may_exist {
                    let old = self.activities.swap_remove(&*e.message_id);
                    self.release(old);
                    let new = self.admit(&e.content);
                    self.activities.extend(new.map(|new| ((*e.message_id).into(), new)));
                }
            }
            Event::ActivityDelta(e) => {
                if let Some((id, old)) = self.activities.swap_remove_entry(&*e.message_id) {
                    let new = self.patch(old, &e.patch, Target::Activity, out);
                    self.activities.extend(new.map(|new| (id, new)));
                }
            }
            // It may restate or drop any activity.
            Event::MessagesSnapshot(e) if e.messages.iter().any(is_activity) => {
                self.forgot = true;
                for (_, old) in std::mem::take(&mut self.activities) {
                    self.release(Some(old));
                }
            }
            _ => {}
        }
        if self.bytes > BUDGET {
            self.forget();
        }
    }

    fn admit(&mut self, json: &Json<'_>) -> Option<Followed> {
        let bytes = json.as_str().len();
        self.bytes += bytes;
        (bytes <= BUDGET).then(|| Followed { value: json.to_compact(), bytes })
    }

    fn set_state(&mut self, new: Option<Followed>) {
        let old = std::mem::replace(&mut self.state, new);
        self.release(old);
    }

    fn release(&mut self, document: Option<Followed>) {
        if let Some(document) = document {
            self.bytes -= document.bytes;
            self.patcher.release(&document.value);
        }
    }

    /// After a failed patch the producer's copy differs from ours, so later ones cannot be judged.
    fn patch(
        &mut self,
        mut document: Followed,
        ops: &[PatchOp],
        target: Target,
        out: &mut Out<'_>,
    ) -> Option<Followed> {
        match self.patcher.edit(&mut document.value, ops, target) {
            Ok(()) => {
                let bytes = patch::carried_bytes(ops);
                document.bytes += bytes;
                self.bytes += bytes;
                return Some(document);
            }
            Err(fault) => out.fault(*fault),
        }
        self.forgot = true;
        self.release(Some(document));
        None
    }
}
