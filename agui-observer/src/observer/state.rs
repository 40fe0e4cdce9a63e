//! All that an observer remembers, and its exported form.
//!
//! The names of the fields here are the stored format. Renaming one needs a new
//! `FORMAT_VERSION`, and a way to read the old one.

use std::sync::Arc;

use wire_core::{Encoder, Reader, WireValue};

use super::MessageKind;
use super::error::{ObserveError, Result};
use super::step::{ActiveScan, Activity, ArgumentScan, ParentMessage, Parsed, SharedState};
use super::table::{Cell, Key, ROOT, Row, Scope, Table};
use crate::model::TokenUsage;
use crate::tree::ANY_SIZE;
use crate::{a13n, axio};

const FORMAT: &str = "agui-observer-state";
const FORMAT_VERSION: u32 = 2;

pub(crate) type Id = Arc<str>;

/// The ids that the host gave, which replace the source's.
#[derive(Clone, Debug, Default, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct HostIds {
    pub thread: Option<Id>,
    pub run: Option<Id>,
    pub parent_run: Option<Id>,
}

#[derive(Clone, Copy, Debug, Default, WireValue)]
#[wire(decode)]
pub(crate) struct Progress {
    pub phase: Phase,
    /// How many items were accepted.
    pub items: u64,
    /// The last number that was given to anything; numbers also tell what came first.
    pub number: u64,
    /// How many message ids were made up.
    pub unnamed_messages: u64,
    /// How many message snapshots there were.
    pub snapshots: u64,
    pub axio: axio::Cursor,
    pub active_scan: Option<ActiveScan>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub(crate) enum Phase {
    #[default]
    Fresh,
    Running,
    Ended,
}

/// The root run or an inline child.
#[derive(Clone, Debug, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Agent {
    /// The run's id in the stream.
    pub id: Id,
    /// The root's thread in the stream, and a child's own.
    pub thread: Option<Id>,
    pub source_run: Option<Id>,
    pub source_thread: Option<Id>,
    pub stage: Stage,
    pub hidden: bool,
    /// Numbers the model response in progress.
    pub response: u64,
    pub parent_message: Option<ParentMessage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub(crate) enum Stage {
    /// Not announced, but it still can be.
    Silent,
    /// It has sent events, so it is too late to announce it.
    Unannounced,
    Announced,
    /// Announced and ended.
    Finished,
    /// Ended without having been announced.
    Gone,
}

#[derive(Clone, Debug, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Message {
    pub id: Id,
    /// The id before any clash was resolved.
    pub source: Id,
    pub kind: MessageKind,
    pub response: u64,
    /// Its row in `open`, while it is open.
    pub open: Option<u64>,
    pub hidden: bool,
    pub has_text: bool,
    pub signed: bool,
    /// Whether a later row writes under `id`, so that this one must not reopen it.
    #[wire(default)]
    pub is_superseded: bool,
    /// Half a character that waits for the next delta.
    pub half: Option<u16>,
}

#[derive(Clone, Debug, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Call {
    pub id: Id,
    pub name: Option<Id>,
    pub parent_message: Option<Id>,
    pub response: u64,
    /// Its row in `unanswered`, once it has started in this run.
    pub started: Option<u64>,
    /// Its row in `open`, while it is open.
    pub open: Option<u64>,
    pub hidden: bool,
    /// Whether the source withholds the call's result from clients.
    #[wire(default)]
    pub is_redacted: bool,
    pub answered: bool,
    /// The next call of the same response that the source gave the same id.
    pub twin: Option<u64>,
    /// Read it with `State::get_scan`.
    #[wire(default)]
    pub argument_scan: ArgumentScan,
    /// Half a character that waits for the next delta.
    pub half: Option<u16>,
}

/// The calls that one id of the source stands for.
#[derive(Clone, Copy, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct CallHandle {
    /// Takes arguments.
    pub latest: u64,
    /// Takes the next result.
    pub waiting: u64,
}

/// A call as the client knows it.
#[derive(Clone, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct KnownCall {
    pub id: Id,
    pub name: Id,
}

#[derive(Clone, Copy, Debug, WireValue)]
#[wire(tag = "is", decode)]
pub(crate) enum Open {
    Message { number: u64 },
    Call { number: u64 },
}

#[derive(Clone, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct OpenStep {
    pub name: Id,
    pub number: u64,
    pub hidden: bool,
}

/// An id that the stream or the history has used.
#[derive(Clone, Copy, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct Taken {
    /// The last suffix that was tried for it.
    pub copies: u64,
    pub hidden: bool,
    /// Whether a snapshot gave it to a message that is no activity.
    pub restated: bool,
}

/// The open message that took the last token: a shortcut past two tables.
#[derive(Clone, Debug)]
pub(crate) struct LastMessage {
    pub scope: Scope,
    pub kind: MessageKind,
    pub index: Option<u64>,
    pub id: Id,
}

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident: $row:ty $(= $default:ident)?,)*) => {
        #[derive(Clone, Debug, Default)]
        pub(crate) struct State {
            pub host: HostIds,
            pub progress: Cell<Progress>,
            last_message: Option<LastMessage>,
            /// The shared state as patches need it. It can always be built again.
            pub parsed_state: Option<Box<Parsed>>,
            $($(#[$doc])* pub $table: Table<$row>,)*
        }

        #[derive(WireValue)]
        #[wire(omit_if_none, decode)]
        struct Saved {
            format: String,
            version: u32,
            host: HostIds,
            progress: Progress,
            $($(#[wire($default)])? $table: Vec<Row<$row>>,)*
            transcript: Option<String>,
        }

        impl State {
            #[inline]
            pub fn commit(&mut self) {
                self.progress.commit();
                if $(self.$table.is_changed())|* {
                    self.commit_tables();
                }
            }

            fn commit_tables(&mut self) {
                self.last_message = None;
                $(self.$table.commit();)*
            }

            pub fn discard(&mut self) {
                self.progress.discard();
                self.parsed_state.take_if(|_| self.shared_state.is_changed());
                $(self.$table.discard();)*
            }

            fn save(&self, transcript: Option<String>) -> Saved {
                Saved {
                    format: FORMAT.to_owned(),
                    version: FORMAT_VERSION,
                    host: self.host.clone(),
                    progress: *self.progress.committed(),
                    transcript,
                    $($table: self.$table.save(),)*
                }
            }

            fn load(saved: Saved) -> Self {
                Self {
                    host: saved.host,
                    progress: Cell::load(saved.progress),
                    last_message: None,
                    parsed_state: None,
                    $($table: Table::load(saved.$table),)*
                }
            }
        }
    };
}

tables! {
    /// By the agent's scope.
    agents: Agent,
    /// The scope of each child, by the source's id for it.
    children: Scope,
    /// By the ids of messages and calls, which share one name space in a client.
    taken: Taken,
    /// By the ids of children.
    taken_children: Taken,
    /// By number.
    messages: Message,
    /// The number of each message, by whatever the source calls it.
    message_handles: u64,
    /// By number.
    calls: Call,
    /// By the source's id.
    call_handles: CallHandle,
    /// Messages and calls, in the order in which they opened.
    open: Open,
    /// The calls of all agents that the client has no result for, in call order.
    unanswered: KnownCall,
    /// The calls in the run input's history, by the ids that a source may use for them.
    earlier_calls: KnownCall,
    /// The names of the tools that the run input advertised.
    frontend_tools: bool,
    /// By name.
    steps: OpenStep,
    /// One row, once anything is known of the state.
    shared_state: SharedState,
    /// As JSON, in order.
    state_patches: Id,
    /// By the source's id.
    activities: Activity,
    usage: TokenUsage,
    /// The call that began at each index of the response in progress.
    axio_calls: axio::Block,
    /// The pieces of a signature that may go on.
    axio_signature: String,
    /// The call at each index.
    a13n_calls: a13n::CallCursor,
    /// By the source's id.
    a13n_unsettled: a13n::Unsettled,
    /// The name of each provider-run tool, by call id and block index. Older exports lack it.
    provider_tools: Id = default,
}

impl State {
    #[inline(always)]
    pub fn last_message(&self) -> Option<&LastMessage> {
        let is_current =
            self.progress.planned.phase == Phase::Running && !self.messages.is_changed();
        self.last_message.as_ref().filter(|_| is_current)
    }

    /// Only what is committed is remembered, so that a refusal cannot make it wrong.
    pub fn remember(&mut self, message: LastMessage) {
        if !self.messages.is_changed() {
            self.last_message = Some(message);
        }
    }

    pub fn next_number(&mut self) -> u64 {
        self.progress.planned.number += 1;
        self.progress.planned.number
    }

    pub fn agent(&self, scope: Scope) -> Option<&Agent> {
        self.agents.get(Key::number(scope, 0))
    }

    pub fn update_agent(&mut self, scope: Scope, change: impl FnOnce(&mut Agent)) {
        self.agents.update(Key::number(scope, 0), change);
    }

    pub fn response(&self, scope: Scope) -> u64 {
        self.agent(scope).map_or(0, |agent| agent.response)
    }

    pub fn is_frontend_tool(&self, name: &str) -> bool {
        self.frontend_tools.get(Key::name(ROOT, name)).is_some()
    }

    /// Forgets what only an active agent needs.
    pub fn release(&mut self, scope: Scope) {
        let scope = Some(scope);
        self.messages.clear(scope);
        self.message_handles.clear(scope);
        self.calls.clear(scope);
        self.call_handles.clear(scope);
        self.activities.clear(scope);
        self.axio_calls.clear(scope);
        self.a13n_calls.clear(scope);
        self.a13n_unsettled.clear(scope);
    }

    pub fn export(&self, transcript: Option<String>) -> String {
        let json = Encoder::new().limits(ANY_SIZE).to_json(&self.save(transcript));
        json.expect("the state is shallow, and has no size limit").as_str().to_owned()
    }

    /// Returns the state, and the `transcript` that was given to [`Self::export`].
    pub fn restore(text: &str) -> Result<(Self, Option<String>)> {
        #[derive(WireValue)]
        #[wire(decode)]
        struct Header {
            format: String,
            version: u32,
        }

        let unreadable = |why| ObserveError::unreadable(format_args!("not observer state: {why}"));
        let reader = || Reader::new(text).limits(ANY_SIZE);
        let Header { format, version } = reader().document().map_err(unreadable)?;
        if format != FORMAT || version > FORMAT_VERSION {
            return Err(ObserveError::unreadable(format_args!(
                "the state is {format:?} version {version}, \
                 and this release reads {FORMAT:?} up to version {FORMAT_VERSION}"
            )));
        }
        let mut saved: Saved = reader().document().map_err(unreadable)?;
        let transcript = saved.transcript.take();
        let mut state = Self::load(saved);
        if version == 1 {
            state.migrate_parents();
        }
        Ok((state, transcript))
    }
}

impl Taken {
    const FIRST: Self = Self { copies: 1, hidden: false, restated: false };
}

impl Table<Taken> {
    /// Takes `wanted`, or else the first free id of `wanted-2`, `wanted-3` and so on.
    ///
    /// The client sends ids back to the model in later runs, and providers allow few characters in
    /// a call's id; a hyphen is one of them.
    pub fn claim(&mut self, wanted: impl Into<Id>) -> Id {
        let mut id: Id = wanted.into();
        if let Some(&Taken { mut copies, .. }) = self.get(Key::name(ROOT, &id)) {
            let wanted = id.clone();
            while self.contains(&id) {
                copies += 1;
                id = format!("{wanted}-{copies}").into();
            }
            self.update(Key::name(ROOT, &wanted), |taken| taken.copies = copies);
        }
        self.put(Key::name(ROOT, id.clone()), Taken::FIRST);
        id
    }

    pub fn reserve(&mut self, id: &str) {
        if !self.contains(id) {
            self.put(Key::name(ROOT, id), Taken::FIRST);
        }
    }

    pub fn contains(&self, id: &str) -> bool {
        self.get(Key::name(ROOT, id)).is_some()
    }

    pub fn hide(&mut self, id: &str) {
        self.update(Key::name(ROOT, id), |taken| taken.hidden = true);
    }

    pub fn is_restated(&self, id: &str) -> bool {
        self.get(Key::name(ROOT, id)).is_some_and(|taken| taken.restated)
    }

    pub fn is_hidden(&self, id: &str) -> bool {
        self.get(Key::name(ROOT, id)).is_some_and(|taken| taken.hidden)
    }
}
