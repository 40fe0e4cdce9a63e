//! The discipline of open, content and close.

use std::sync::Arc;

use super::{Run, Sequence};
use crate::consumer::fault::{Quoted, Whose};
use crate::consumer::kind::{Item, Kind, Opening};
use crate::consumer::sink::Out;
use crate::consumer::surrogates::{self, Halves};
use crate::consumer::{ById, Fault, Level, Position, Rule};
use crate::model::Base;

/// The subagent that something belongs to; `None` for the parent.
pub(super) type Owner = Option<Arc<str>>;

#[derive(Debug, Default)]
pub(super) struct Open {
    owner: Owner,
    pub at: Position,
    chunked: bool,
    /// A stand-in opened it, so its owner is not known.
    guessed: bool,
    /// The first half of a character whose second half has yet to come.
    half: Option<u16>,
    /// The last snapshot that it was looked for in.
    snapshot: u64,
    /// It was started again while open, so a second end may follow.
    doubled: bool,
    /// A reported fault leaves it unclear whether it is open, so either reading is accepted.
    pub doubtful: bool,
}

impl Sequence {
    pub(super) fn open(&mut self, item: Item<'_>, opening: Opening<'_>, out: &mut Out<'_>) {
        let items = &mut self.run.items[item.kind as usize];
        if let Some(open) = items.get_mut(item.id).filter(|open| !open.doubtful) {
            open.doubled = true;
            let rule = if item.kind == Kind::Span { Rule::Reas1 } else { Rule::Strm1 };
            let fault = rule.fatal(format!("{item} is already open")).path(item.kind.id_field());
            let hint = format!("send {}_START once, or use a new id", item.kind.family());
            return out.fault(fault.opened(open.at).hint(hint));
        }
        let owner = match item.kind {
            Kind::Span if out.audit => check_span_owner(&mut self.run.span_owners, item, out),
            Kind::Span => item.tag.map(Arc::from),
            Kind::Call => self.history.open_call(item, opening, &mut self.run.calls, out),
            Kind::Text | Kind::Reasoning => self.history.open_message(item, opening, out),
        };
        if let Some(opened) = &mut self.run.opened_since_overlap {
            opened.push((item.kind, item.id.into()));
        }
        items.insert(
            item.id.into(),
            Open { owner, at: out.at, guessed: out.muted, ..Open::default() },
        );
    }

    /// Takes whatever is open for doubtful, looking at no item twice.
    pub(super) fn doubt_open_items(&mut self) {
        let Run { items, opened_since_overlap, .. } = &mut self.run;
        let Some(opened) = opened_since_overlap.replace(Vec::new()) else {
            return items.iter_mut().flatten().for_each(|(_, open)| open.doubtful = true);
        };
        for (kind, id) in opened {
            items[kind as usize].entry(id).and_modify(|open| open.doubtful = true);
        }
    }

    /// Returns the delta if it had to be mended.
    #[inline]
    pub(super) fn extend(
        &mut self,
        item: Item<'_>,
        delta: &str,
        chunked: bool,
        out: &mut Out<'_>,
    ) -> Option<String> {
        let Some(open) = self.run.items[item.kind as usize].get_mut(item.id) else {
            self.adopt(item, out);
            return None;
        };
        if item.tag.is_some() || open.chunked != chunked {
            open.check_continuation(item, chunked, out);
        }
        let is_split = open.half.is_some() || out.halves != Halves::default();
        let mended = is_split.then(|| surrogates::rejoin(delta, &mut open.half, out));
        let snapshot = self.run.snapshots[item.kind as usize];
        if snapshot.event > open.snapshot.max(open.at.event) {
            open.snapshot = snapshot.event;
            if !open.doubtful && !self.history.is_seen_since(item, snapshot) {
                out.advise(dropped(item).opened(open.at));
            }
        }
        mended
    }

    pub(super) fn close(&mut self, item: Item<'_>, chunked: bool, out: &mut Out<'_>) {
        let items = &mut self.run.items[item.kind as usize];
        let Some((id, mut open)) = items.swap_remove_entry(item.id) else {
            if !chunked {
                self.orphan(item, out);
            }
            return;
        };
        open.check_continuation(item, chunked, out);
        if open.half.take().is_some() {
            out.fault(surrogates::lone(""));
            out.event(&item.content("\u{fffd}", Base::default()));
        }
        if open.doubled {
            items.insert(id, Open { doubtful: true, doubled: false, ..open });
        }
    }

    /// Closes and delivers the end of a chunked item.
    pub fn end_chunked(&mut self, item: Item<'_>, out: &mut Out<'_>) {
        self.close(item, true, out);
        out.event(&item.end());
    }

    pub fn open_since(&self, item: Item<'_>) -> Option<Position> {
        let open = self.run.items[item.kind as usize].get(item.id)?;
        (!open.doubtful).then_some(open.at)
    }

    pub fn mark_chunked(&mut self, item: Item<'_>) {
        if let Some(open) = self.run.items[item.kind as usize].get_mut(item.id) {
            open.chunked = true;
        }
        self.history.mark_chunked(item);
    }

    /// Reports content for an item that is not open, then takes the item for open.
    #[cold]
    fn adopt(&mut self, item: Item<'_>, out: &mut Out<'_>) {
        self.orphan(item, out);
        let open = Open { at: out.at, doubtful: true, ..Open::default() };
        self.run.items[item.kind as usize].insert(item.id.into(), open);
    }

    #[cold]
    fn orphan(&mut self, item: Item<'_>, out: &mut Out<'_>) {
        if !self.excuses_orphan() {
            out.fault(self.explain_orphan(item).path(item.kind.id_field()));
        }
    }

    fn explain_orphan(&mut self, item: Item<'_>) -> Fault {
        let family = item.kind.family();
        let rule = if item.kind == Kind::Span { Rule::Reas1 } else { Rule::Strm2 };
        match self.history.streamed(item) {
            Some((at, true)) => return mixed(item, at),
            Some((at, false)) => {
                let hint = format!("send {family}_END last, or reopen it with {family}_START");
                return rule.fatal(format!("{item} is already closed")).opened(at).hint(hint);
            }
            None => {}
        }
        let fault = rule.fatal(format!("{item} is not open"));
        // If another item was meant, that one will now seem to be left open.
        for kind in Kind::ALL {
            if let Some(open) = self.run.items[kind as usize].get_mut(item.id) {
                open.doubtful = true;
                let hint = format!("that id names a {}; send {family}_START first", kind.noun());
                return fault.opened(open.at).hint(hint);
            }
        }
        let items = &mut self.run.items[item.kind as usize];
        let only = if items.len() == 1 { items.iter_mut().next() } else { None };
        match only.filter(|(_, open)| !open.doubtful) {
            Some((id, open)) => {
                open.doubtful = true;
                let hint = format!("send {family}_START first, or did you mean {}?", Quoted(id));
                fault.opened(open.at).hint(hint)
            }
            None => fault.hint(format!("send {family}_START first")),
        }
    }
}

impl Open {
    fn check_continuation(&mut self, item: Item<'_>, chunked: bool, out: &mut Out<'_>) {
        if self.doubtful {
            return;
        }
        if self.chunked && !chunked {
            self.doubtful = true;
            out.fault(mixed(item, self.at).path(item.kind.id_field()));
        } else if item.tag.is_some() && item.tag != self.owner.as_deref() && !self.guessed {
            out.fault(wrong_owner(item, item.tag, &self.owner).opened(self.at));
        }
    }
}

/// Returns the span's owner. The specification does not say whether a second start continues a
/// span, but the official client takes it so and may fail the run.
fn check_span_owner(
    owners: &mut ById<(Owner, Position)>,
    span: Item<'_>,
    out: &mut Out<'_>,
) -> Owner {
    let owner = span.tag.map(Arc::from);
    if let Some((previous, at)) = owners.insert(span.id.into(), (owner.clone(), out.at))
        && previous != owner
    {
        let fault = wrong_owner(span, span.tag, &previous).opened(at);
        out.advise(Fault { level: Level::Warning, ..fault.hint("give each span its own id") });
    }
    owner
}

#[cold]
fn dropped(item: Item<'_>) -> Fault {
    let fault = Rule::Strm2.warning(format!("a snapshot dropped {item}, so its content is lost"));
    fault.path(item.kind.id_field()).hint("put it in MESSAGES_SNAPSHOT, or send that after its end")
}

fn mixed(item: Item<'_>, opened: Position) -> Fault {
    let fault = Rule::Chunk2.fatal(format!("an explicit event continues chunked {item}"));
    fault.opened(opened).hint("go on with chunks; the client makes the end itself")
}

#[cold]
pub(super) fn wrong_owner(what: impl std::fmt::Display, tag: Option<&str>, owner: &Owner) -> Fault {
    let message = format!("{what} belongs to {}, not to {}", Whose(owner.as_deref()), Whose(tag));
    Rule::Sub8.fatal(message).path("subagentRunId").hint("repeat the opener's tag or leave it out")
}
