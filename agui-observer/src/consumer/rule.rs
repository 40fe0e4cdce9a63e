//! The rules that a fault can name.

use std::fmt;
use std::str::FromStr;

use super::fault::Quoted;

macro_rules! rules {
    ($($name:ident $id:literal $summary:literal)*) => {
        /// A rule of AG-UI 1.0, or one of the few checks that go beyond it. Ids never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = concat!("`", $id, "`: ", $summary, ".")] $name,)*
        }

        impl Rule {
            /// Every rule, by family.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The id, such as `STRM-2`.
            pub const fn id(self) -> &'static str {
                match self {
                    $(Self::$name => $id,)*
                }
            }

            /// What the rule asks for, in one line.
            pub const fn summary(self) -> &'static str {
                match self {
                    $(Self::$name => $summary,)*
                }
            }
        }
    };
}

rules! {
    Evt3 "EVT-3" "An optional field with no value is omitted, never null"
    Evt5 "EVT-5" "A run id is used once in a thread"
    Evt6 "EVT-6" "A message id names one message in a thread"
    Proc2 "PROC-2" "A known field has a value that the schema allows"
    Proc13 "PROC-13" "A run goes ahead despite unknown members in its input"
    Proc14 "PROC-14" "A producer sends only what the schema defines"
    Ver1 "VER-1" "A run declares its producer's protocol version"
    Ver4 "VER-4" "The declared version is one that this consumer knows"
    Ver5 "VER-5" "A client of a newer minor version is served"
    In1 "IN-1" "A stream carries the thread and run ids of its input"
    In2 "IN-2" "A run finishes under the id that it started with"
    In4 "IN-4" "An unusable part of the input is skipped"
    In8 "IN-8" "A file's provider is a lowercase vendor id"
    In9 "IN-9" "Absent tools and context are read as empty"
    In13 "IN-13" "Malformed input is refused with no stream"
    Life1 "LIFE-1" "A stream starts with RUN_STARTED or RUN_ERROR"
    Life2 "LIFE-2" "A run closes before the next one starts"
    Life3 "LIFE-3" "Whatever a run opens is closed before it finishes"
    Life4 "LIFE-4" "Only RUN_STARTED or RUN_ERROR follows RUN_FINISHED"
    Life5 "LIFE-5" "Only RUN_STARTED follows RUN_ERROR"
    Life6 "LIFE-6" "A step is started once and finished once"
    Life10 "LIFE-10" "A run's outcome is success, interrupt or cancelled"
    Life12 "LIFE-12" "A cancelled run has no result"
    Life14 "LIFE-14" "History is restated as a snapshot, not streamed again"
    Life15 "LIFE-15" "Usage counts each token once"
    Life16 "LIFE-16" "The total of tokens is input plus output"
    Strm1 "STRM-1" "An open message or call is not opened again"
    Strm2 "STRM-2" "Content and ends name an open message or call"
    Text3 "TEXT-3" "A reopened message keeps its role, name and owner"
    Tool1 "TOOL-1" "A call that is left to the client has JSON arguments"
    Tool2 "TOOL-2" "A reopened call keeps its tool, parent message and owner"
    Tool3 "TOOL-3" "A result's content is a string or a list of parts"
    Tool7 "TOOL-7" "A producer does not answer a frontend tool"
    Tool8 "TOOL-8" "A run that waits on frontend tools ends in success"
    Tool9 "TOOL-9" "A run that leaves calls unanswered lists them"
    Tool10 "TOOL-10" "The list of pending calls is exact and in call order"
    Tool13 "TOOL-13" "A call that is left to the client names an advertised tool"
    Reas1 "REAS-1" "A reasoning span is started once and ended once"
    Reas8 "REAS-8" "An encrypted value names a message or call that can hold it"
    Snap5 "SNAP-5" "A patch applies to the value that the client holds"
    State5 "STATE-5" "State and messages hold no secrets"
    Act4 "ACT-4" "A snapshot that does not replace an activity agrees on its owner"
    Act6 "ACT-6" "An activity's snapshot comes before its deltas"
    Act9 "ACT-9" "An activity's content stays an object"
    Sub1 "SUB-1" "A subagent id is never null, and lifecycle events carry one"
    Sub2 "SUB-2" "A subagent id names one invocation in a run"
    Sub3 "SUB-3" "A subagent is announced before its events"
    Sub4 "SUB-4" "Each announced subagent, and no other, is closed once"
    Sub7 "SUB-7" "A subagent's outcome is success or suspended"
    Sub8 "SUB-8" "A continuation has its opener's owner"
    Sub10 "SUB-10" "A step is finished by the owner that started it"
    Sub11 "SUB-11" "A call has its parent message's owner"
    Sub12 "SUB-12" "A subagent's parent was announced in this run"
    Pass4 "PASS-4" "A custom event's name has a vendor prefix"
    Chunk2 "CHUNK-2" "An item is either chunked or explicit"
    Chunk3 "CHUNK-3" "A first chunk says what it opens"
    Chunk6 "CHUNK-6" "A later chunk agrees with the first"
    Chunk10 "CHUNK-10" "Chunks of parallel subagents are attributed"
    Meta1 "META-1" "Metadata is never null"
    Meta2 "META-2" "A metadata key has a vendor prefix"
    Int1 "INT-1" "A run that stops to ask ends with the interrupt outcome"
    Int2 "INT-2" "Interrupt ids are unique in a run"
    Int7 "INT-7" "An unknown resume entry is passed over"
    Tr3 "TR-3" "A stream ends with RUN_FINISHED or RUN_ERROR"
    Sse2 "SSE-2" "A run is answered with 200 and an event stream that closes"
    Sse3 "SSE-3" "Each frame holds exactly one JSON event"
    Sse4 "SSE-4" "Lines of an event stream end with LF"
    Sse6 "SSE-6" "A failure is an HTTP status before the stream and RUN_ERROR in it"
    Pb3 "PB-3" "A client that does not accept protobuf gets SSE"
    Leak1 "LEAK-1" "Error text shows no stack trace, key or connection string"
    Utf1 "UTF-1" "A string holds whole characters"
    Frag1 "FRAG-1" "The fragments of a large event are complete and consistent"
    Limit1 "LIMIT-1" "Events and state stay within the reader's limits"
    Buffer1 "BUFFER-1" "Events are delivered as they happen"
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl FromStr for Rule {
    type Err = UnknownRule;

    /// Reads an id in any case.
    fn from_str(id: &str) -> Result<Self, UnknownRule> {
        let found = Self::ALL.iter().find(|rule| rule.id().eq_ignore_ascii_case(id));
        found.copied().ok_or_else(|| UnknownRule(id.to_owned()))
    }
}

/// An id that names no [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no checked rule has the id {}; ids look like STRM-2", Quoted(.0))]
pub struct UnknownRule(String);
