//! Expands chunks to start, content and end.
//!
//! Each owner, the parent or a subagent, has a lane, and a lane assembles one item at a time.

use std::sync::Arc;

use wire_core::{Json, JsonObject};

use super::fault::Quoted;
use super::kind::{Item, Kind, Opening};
use super::sequence::Sequence;
use super::sink::Out;
use super::{ById, Fault, Position, Rule};
use crate::model::{Base, Event, TextRole};

/// Each chunk costs as much as the ids that it stands for, so those that it leaves out are bounded.
const IMPLIED_ID_BYTES: usize = 64 << 10;

/// What the three chunk events have in common.
struct Chunk<'a> {
    kind: Kind,
    id: Option<&'a str>,
    tag: Option<&'a str>,
    opening: Opening<'a>,
    delta: Option<&'a str>,
    base: &'a Base<'a>,
}

impl<'a> Chunk<'a> {
    #[inline]
    fn of(event: &'a Event<'a>) -> Option<Self> {
        let (kind, id, delta, opening) = match event {
            Event::TextMessageChunk(e) => {
                let opening = Opening { role: e.role, name: e.name.as_deref(), parent: None };
                (Kind::Text, &e.message_id, &e.delta, opening)
            }
            Event::ToolCallChunk(e) => {
                let (name, parent) = (e.tool_call_name.as_deref(), e.parent_message_id.as_deref());
                (Kind::Call, &e.tool_call_id, &e.delta, Opening { role: None, name, parent })
            }
            Event::ReasoningMessageChunk(e) => {
                (Kind::Reasoning, &e.message_id, &e.delta, Opening::default())
            }
            _ => return None,
        };
        let (id, delta, tag) = (id.as_deref(), delta.as_deref(), event.subagent_run_id());
        Some(Self { kind, id, tag, opening, delta, base: event.base() })
    }

    #[inline]
    fn implies_too_much(&self, id: Option<&str>, tag: Option<&str>) -> bool {
        let is_long = |id: Option<&str>| id.is_some_and(|id| id.len() > IMPLIED_ID_BYTES);
        self.id.is_none() && is_long(id) || self.tag.is_none() && is_long(tag)
    }

    fn start(&self, item: Item<'_>, sequence: &mut Sequence, out: &mut Out<'_>) {
        sequence.accept(&item.start(self.opening, self.metadata()), out);
        sequence.mark_chunked(item);
    }

    fn metadata(&self) -> Base<'a> {
        Base { metadata: self.base.metadata.as_ref().map(JsonObject::borrowed), ..Base::default() }
    }
}

/// The item that a lane assembles.
#[derive(Debug)]
struct Lane {
    kind: Kind,
    /// `None` after a first chunk that lacked it, so that its followers earn no fault of their own.
    id: Option<Arc<str>>,
    role: TextRole,
    name: Option<Box<str>>,
    parent: Option<Box<str>>,
    opened: Position,
    /// The item was opened explicitly, against the rules, so its end is not ours to make.
    mixed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Lanes {
    parent: Option<Lane>,
    children: ById<Lane, Arc<str>>,
    /// For each kind, the subagent whose lane holds each id.
    holders: [ById<Arc<str>, Arc<str>>; 3],
}

impl Lanes {
    /// Hands `sequence` the events that `event` stands for, after the ends that it implies.
    #[inline]
    pub fn expand(&mut self, event: &Event<'_>, sequence: &mut Sequence, out: &mut Out<'_>) {
        if let Some(chunk) = Chunk::of(event) {
            return self.chunk(&chunk, sequence, out);
        }
        if self.parent.is_some() || !self.children.is_empty() {
            self.close_for(event, sequence, out);
        }
        sequence.accept(event, out);
    }

    fn close_for(&mut self, event: &Event<'_>, sequence: &mut Sequence, out: &mut Out<'_>) {
        match event {
            Event::Raw(_)
            | Event::ActivitySnapshot(_)
            | Event::ActivityDelta(_)
            | Event::ReasoningEncryptedValue(_)
            | Event::SubagentStarted(_) => {}
            Event::SubagentFinished(e) => self.close(Some(&e.subagent_run_id), sequence, out),
            Event::SubagentError(e) => self.close(Some(&e.subagent_run_id), sequence, out),
            Event::RunStarted(_)
            | Event::RunFinished(_)
            | Event::RunError(_)
            | Event::MessagesSnapshot(_) => {
                let Self { parent, children, .. } = std::mem::take(self);
                let children = children.into_iter().map(|(tag, lane)| (Some(tag), lane));
                let mut lanes: Vec<_> = children.chain(parent.map(|lane| (None, lane))).collect();
                lanes.sort_by_key(|(_, lane)| lane.opened);
                for (tag, lane) in lanes {
                    lane.end(tag.as_deref(), sequence, out);
                }
            }
            _ => self.close(event.subagent_run_id(), sequence, out),
        }
    }

    fn close(&mut self, tag: Option<&str>, sequence: &mut Sequence, out: &mut Out<'_>) {
        let lane = match tag {
            None => self.parent.take(),
            Some(tag) => self.children.swap_remove(tag),
        };
        let Some(lane) = lane else { return };
        if let (Some(_), Some(id)) = (tag, &lane.id) {
            self.holders[lane.kind as usize].swap_remove(id);
        }
        lane.end(tag, sequence, out);
    }

    fn chunk(&mut self, chunk: &Chunk<'_>, sequence: &mut Sequence, out: &mut Out<'_>) {
        match self.continued(chunk) {
            Ok(Some((tag, lane))) if chunk.implies_too_much(lane.id.as_deref(), tag) => {
                let limit = IMPLIED_ID_BYTES >> 10;
                let message = format!("this chunk leaves out an id of over {limit} KiB");
                out.fault(Rule::Limit1.fatal(message).opened(lane.opened).hint("use a shorter id"));
                let tag = tag.map(str::to_owned);
                self.close(tag.as_deref(), sequence, out);
                out.muted(|out| self.open(&Chunk { id: None, ..*chunk }, sequence, out));
            }
            Ok(Some((tag, lane))) => {
                lane.check_repeats(chunk, out);
                let Base { metadata, raw_event, .. } = chunk.base;
                let retagged = chunk.tag.is_some() && chunk.tag != tag;
                if chunk.delta.is_some() || metadata.is_some() || raw_event.is_some() || retagged {
                    lane.content(chunk, tag, sequence, out);
                }
            }
            Ok(None) => self.open(chunk, sequence, out),
            Err(Ambiguous) => {
                let noun = chunk.kind.noun();
                let message = format!("this chunk could continue the {noun} of several subagents");
                let hint = format!("add `subagentRunId` or `{}`", chunk.kind.id_field());
                out.fault(Rule::Chunk10.fatal(message).hint(hint));
            }
        }
    }

    /// The lane whose item the chunk continues, with its owner.
    fn continued(&self, chunk: &Chunk<'_>) -> Result<Option<(Option<&str>, &Lane)>, Ambiguous> {
        let fits = |lane: &&Lane| {
            lane.kind == chunk.kind && chunk.id.is_none_or(|id| lane.id.as_deref() == Some(id))
        };
        let child = |tag: &str| {
            let (tag, lane) = self.children.get_key_value(tag).filter(|(_, lane)| fits(lane))?;
            Some((Some(&**tag), lane))
        };
        if let (None, Some(tag)) = (chunk.id, chunk.tag) {
            return Ok(child(tag));
        }
        if let Some(lane) = self.parent.as_ref().filter(fits) {
            return Ok(Some((None, lane)));
        }
        let holders = &self.holders[chunk.kind as usize];
        let holder = match chunk.id {
            Some(id) => holders.get(id),
            None if holders.len() > 1 => return Err(Ambiguous),
            None => holders.values().next(),
        };
        Ok(holder.and_then(|tag| child(tag)))
    }

    fn open(&mut self, chunk: &Chunk<'_>, sequence: &mut Sequence, out: &mut Out<'_>) {
        let Chunk { kind, tag, opening, .. } = *chunk;
        let before = tag.map_or(self.parent.as_ref(), |tag| self.children.get(tag));
        let reported = before.is_some_and(|lane| lane.kind == kind && lane.id.is_none());
        self.close(tag, sequence, out);
        let mut lane = Lane {
            kind,
            id: chunk.id.map(Arc::from),
            role: opening.role.unwrap_or_default(),
            name: opening.name.map(Box::from),
            parent: opening.parent.map(Box::from),
            opened: out.at,
            mixed: false,
        };
        let item = chunk.id.map(|id| Item { kind, id, tag });
        let lacking = match item {
            None => Some(kind.id_field()),
            Some(_) => (kind == Kind::Call && opening.name.is_none()).then_some("toolCallName"),
        };
        if let Some((item, opened)) = item.and_then(|it| Some((it, sequence.open_since(it)?))) {
            lane.mixed = true;
            out.fault(mixes(item).opened(opened));
        } else if let Some(field) = lacking {
            if !reported && !sequence.excuses_orphan() {
                out.fault(lacks(kind, field));
            }
            out.muted(|out| item.into_iter().for_each(|item| chunk.start(item, sequence, out)));
        } else if let Some(item) = item {
            chunk.start(item, sequence, out);
        }
        if chunk.delta.is_some() || chunk.base.raw_event.is_some() {
            lane.content(chunk, tag, sequence, out);
        }
        let Some(tag) = tag.map(Arc::<str>::from) else { return self.parent = Some(lane) };
        if let Some(id) = &lane.id {
            self.holders[kind as usize].insert(id.clone(), tag.clone());
        }
        self.children.insert(tag, lane);
    }
}

struct Ambiguous;

fn mixes(item: Item<'_>) -> Fault {
    let fault = Rule::Chunk2.fatal(format!("a chunk continues {item}, which has a start"));
    let hint = format!("after {0}_START, send explicit content and {0}_END", item.kind.family());
    fault.path(item.kind.id_field()).hint(hint)
}

fn lacks(kind: Kind, field: &str) -> Fault {
    let message = format!("this chunk opens a {} but has no `{field}`", kind.noun());
    let hint = "most other events close a chunked item, so the next chunk is a first one again";
    Rule::Chunk3.fatal(message).path(field).hint(hint)
}

impl Lane {
    fn content(&self, chunk: &Chunk<'_>, tag: Option<&str>, to: &mut Sequence, out: &mut Out<'_>) {
        let Some(id) = &self.id else { return };
        // The chunk's own tag goes first, so that a wrong one is judged like any continuation's.
        let item = Item { kind: self.kind, id, tag: chunk.tag.or(tag) };
        let raw_event = chunk.base.raw_event.as_ref().map(Json::borrowed);
        let base = Base { raw_event, ..chunk.metadata() };
        to.extend_chunked(&item.content(chunk.delta.unwrap_or_default(), base), out);
    }

    fn end(&self, tag: Option<&str>, sequence: &mut Sequence, out: &mut Out<'_>) {
        if let (Some(id), false) = (&self.id, self.mixed) {
            sequence.end_chunked(Item { kind: self.kind, id, tag }, out);
        }
    }

    fn check_repeats(&self, chunk: &Chunk<'_>, out: &mut Out<'_>) {
        let Opening { role, name, parent } = chunk.opening;
        let field = if role.is_some_and(|role| role != self.role) {
            "role"
        } else if name.is_some() && name != self.name.as_deref() {
            if self.kind == Kind::Call { "toolCallName" } else { "name" }
        } else if parent.is_some() && parent != self.parent.as_deref() {
            "parentMessageId"
        } else {
            return;
        };
        // A call whose first chunk had no name was reported then.
        let named = self.kind != Kind::Call || self.name.is_some();
        let Some(id) = self.id.as_ref().filter(|_| named) else { return };
        let noun = self.kind.noun();
        let message = format!("this chunk changes the `{field}` of {noun} {}", Quoted(id));
        let hint = "repeat the first chunk's value or leave the field out";
        out.fault(Rule::Chunk6.fatal(message).path(field).opened(self.opened).hint(hint));
    }
}
