//! The conversation: where calls and results go, and what a snapshot keeps.

use std::mem::discriminant;

use super::Change;
use super::list::{Iter, List, Slot, Standing};
use crate::consumer::ById;
use crate::model::{Message, MessageBody, ToolCall};

#[derive(Debug, Default)]
pub struct Messages {
    list: List,
    calls: ById<CallPlace>,
    /// The entry of `calls` that was asked for last.
    recent_call: usize,
    /// The slots of each [`Class`], so that a snapshot need not look at those which it spares.
    /// A slot may be listed twice, or have changed its class since.
    classes: [Vec<usize>; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct CallPlace {
    slot: usize,
    index: usize,
}

/// A snapshot that has no activity spares activities, and likewise reasoning.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Activity,
    Reasoning,
    Other,
}

impl Class {
    fn of(message: &Message) -> Self {
        match message.body {
            MessageBody::Activity { .. } => Self::Activity,
            MessageBody::Reasoning { .. } => Self::Reasoning,
            _ => Self::Other,
        }
    }

    /// A message that repeats an id is never spared.
    fn held_in(slot: &Slot) -> Option<Self> {
        match slot.standing {
            Standing::HasItsId => Some(Self::of(&slot.message)),
            Standing::Shadowed => Some(Self::Other),
            Standing::Vacant => None,
        }
    }
}

fn calls(message: &Message) -> &[ToolCall] {
    match &message.body {
        MessageBody::Assistant { tool_calls: Some(calls), .. } => calls,
        _ => &[],
    }
}

/// Whether a new result is placed after such a message.
fn is_passed_by_results(message: &Message) -> bool {
    matches!(message.body, MessageBody::Tool { .. } | MessageBody::Activity { .. })
}

impl Messages {
    pub fn iter(&self) -> Iter<'_> {
        self.list.iter()
    }

    pub fn get(&self, id: &str) -> Option<&Message> {
        Some(&self.list[self.list.find(id)?].message)
    }

    #[inline]
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Message> {
        self.list.get_mut(id)
    }

    pub fn push(&mut self, message: Message) -> usize {
        self.insert(None, message)
    }

    /// Appends a message unless one has the id.
    pub fn ensure(&mut self, id: &str, new: impl FnOnce() -> Message) {
        if self.list.find(id).is_none() {
            self.push(new());
        }
    }

    /// Puts a message in the place of the one with its id, or at the end.
    pub fn put(&mut self, message: Message) -> &mut Message {
        let slot = match self.list.find(&message.id) {
            Some(slot) => {
                let old = std::mem::replace(&mut self.list[slot].message, message);
                calls(&old).iter().for_each(|call| _ = self.calls.swap_remove(&*call.id));
                self.register(slot);
                slot
            }
            None => self.push(message),
        };
        &mut self.list[slot].message
    }

    fn insert(&mut self, before: Option<usize>, message: Message) -> usize {
        let slot = self.list.insert(before, message);
        self.register(slot);
        slot
    }

    fn register(&mut self, slot: usize) {
        if let Some(class) = Class::held_in(&self.list[slot]) {
            self.classes[class as usize].push(slot);
        }
        for (index, call) in calls(&self.list[slot].message).iter().enumerate() {
            self.calls.entry(call.id.as_str().into()).or_insert(CallPlace { slot, index });
        }
    }

    pub fn call(&self, id: &str) -> Option<&ToolCall> {
        let place = self.calls.get(id)?;
        calls(&self.list[place.slot].message).get(place.index)
    }

    #[inline]
    pub fn call_mut(&mut self, id: &str) -> Option<(CallPlace, &mut ToolCall)> {
        if self.calls.get_index(self.recent_call).is_none_or(|(recent, _)| **recent != *id) {
            self.recent_call = self.calls.get_index_of(id)?;
        }
        let place = self.calls[self.recent_call];
        match &mut self.list[place.slot].message.body {
            MessageBody::Assistant { tool_calls: Some(calls), .. } => {
                Some((place, calls.get_mut(place.index)?))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn call_change(&self, place: CallPlace) -> Change<'_> {
        let message = &self.list[place.slot].message;
        Change::ToolCall { message, call: &calls(message)[place.index] }
    }

    /// Adds a call to its parent. `holder` makes a parent that does not exist yet, or one with the
    /// call's own id if the call names none that can hold it.
    pub fn add_call(
        &mut self,
        parent: Option<&str>,
        call: ToolCall,
        holder: impl FnOnce(&str) -> Message,
    ) {
        let is_assistant =
            |slot: usize| matches!(self.list[slot].message.body, MessageBody::Assistant { .. });
        let parent = parent.filter(|id| !id.is_empty());
        let slot = match parent.map(|id| (id, self.list.find(id))) {
            Some((_, Some(slot))) if is_assistant(slot) => slot,
            Some((id, None)) => self.push(holder(id)),
            _ => self.push(holder(&call.id)),
        };
        if let MessageBody::Assistant { tool_calls, .. } = &mut self.list[slot].message.body {
            let calls = tool_calls.get_or_insert_with(|| Vec::with_capacity(1));
            let place = CallPlace { slot, index: calls.len() };
            self.recent_call = self.calls.insert_full(call.id.as_str().into(), place).0;
            calls.push(call);
        }
    }

    /// The result with this id of this call. A `new` one follows the call's message and the results
    /// and activities right after it, as models expect.
    pub fn result_mut(
        &mut self,
        id: &str,
        call: &str,
        new: impl FnOnce() -> Message,
    ) -> &mut Message {
        let answers = |slot: &usize| match &self.list[*slot].message.body {
            MessageBody::Tool { tool_call_id, .. } => tool_call_id == call,
            _ => false,
        };
        let slot = match (self.list.find(id).filter(answers), self.calls.get(call)) {
            (Some(slot), _) => slot,
            (None, None) => self.push(new()),
            (None, Some(&CallPlace { slot: caller, .. })) => {
                let mut before = self.list[caller].last_result;
                while let Some(next) = self.list.after(before)
                    && is_passed_by_results(&self.list[next].message)
                {
                    before = next;
                }
                let slot = self.insert(Some(before), new());
                self.list[caller].last_result = slot;
                slot
            }
        };
        &mut self.list[slot].message
    }

    /// Known messages are replaced where they stand, new ones are appended and the rest are
    /// dropped, except activities and reasoning if the snapshot has none of that role.
    pub fn reconcile(&mut self, snapshot: &[Message]) {
        let (mut restated, mut new) = (Vec::new(), Vec::new());
        let mut roles_changed = false;
        for message in snapshot {
            let Some(slot) = self.list.find(&message.id) else {
                new.push(message);
                continue;
            };
            let known = &mut self.list[slot];
            // Most of a snapshot is as it was, and comparing is cheaper than copying.
            if known.message != *message {
                roles_changed |= discriminant(&known.message.body) != discriminant(&message.body);
                known.message = message.clone();
            }
            known.is_restated = true;
            restated.push(slot);
        }
        for class in [Class::Activity, Class::Reasoning, Class::Other] {
            if class == Class::Other || snapshot.iter().any(|message| Class::of(message) == class) {
                self.drop_unless_restated(class);
            }
        }
        self.calls = ById::default();
        for slot in restated {
            // Starting over would pass all the spared activities again after each snapshot.
            let last = match roles_changed || calls(&self.list[slot].message).is_empty() {
                true => slot,
                false => self.list.held_at_or_before(self.list[slot].last_result),
            };
            (self.list[slot].is_restated, self.list[slot].last_result) = (false, last);
            self.register(slot);
        }
        new.into_iter().for_each(|message| _ = self.push(message.clone()));
    }

    fn drop_unless_restated(&mut self, class: Class) {
        for slot in self.classes[class as usize].drain(..) {
            if Class::held_in(&self.list[slot]) == Some(class) && !self.list[slot].is_restated {
                self.list.remove(slot);
            }
        }
    }
}
