//! Reads anyone's AG-UI stream: bytes go in; typed events, messages and state come out.
//!
//! Each event passes the specification's stages in order: retired shapes are translated, unknown
//! material is stripped, a malformed value is refused, chunks are expanded, the sequence is
//! verified and the event is folded. A [`Consumer`] runs them all and stops at the first fatal
//! fault. A [`Verifier`] runs all but the fold, recovers from each fault and keeps no text.
//!
//! ```
//! use agui_observer::consumer::{Consumer, Outcome};
//!
//! let mut consumer = Consumer::new();
//! consumer.push(br#"data: {"type":"RUN_STARTED","threadId":"t","runId":"r"}"#, |_, _| {})?;
//! consumer.push(b"\n\n", |event, _change| println!("{event:?}"))?;
//! // The run never ended, so it is no success.
//! assert_eq!(consumer.finish(|_, _| {}), &Outcome::Truncated);
//! # Ok::<(), Box<agui_observer::consumer::Fault>>(())
//! ```

mod chunks;
mod client;
mod fault;
mod fold;
mod kind;
mod outcome;
pub(crate) mod patch;
mod read;
mod rule;
mod sequence;
mod sink;
mod surrogates;
mod verifier;

pub use client::{Consumer, ResumeError};
pub use fault::{Fault, Level, Position};
#[cfg(feature = "rig")]
pub(crate) use fold::Fold;
pub use fold::{Change, State, Subagent, SubagentStatus};
pub use outcome::Outcome;
pub use read::{Checked, read_event, read_input};
pub use rule::{Rule, UnknownRule};
pub use sink::Sink;
pub use verifier::{Verifier, verify};

/// A table by id. Its entries lie in the order of their arrival, so that growing and dropping a
/// large one does not jump about in memory, and one that has been emptied is cheap to look through.
pub(crate) type ById<V, K = Box<str>> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
