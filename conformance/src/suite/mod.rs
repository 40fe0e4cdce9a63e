//! Runs a corpus of cases against any implementation.
//!
//! An implementation is reached through an [`Adapter`], usually a [`Process`] that speaks the
//! JSON Lines [`protocol`]. The runner does all the judging.
//!
//! ```
//! use wire_conformance::suite::{self, Corpus, Filter, KnownFailures, WireAdapter};
//!
//! let corpus = Corpus::builtin();
//! let filter = Filter::default().case("framing")?;
//! let report = suite::run(&mut WireAdapter, &corpus, &filter, &KnownFailures::default())?;
//! assert!(report.succeeded(), "{report}");
//! # Ok::<(), suite::Error>(())
//! ```

mod adapter;
mod case;
mod corpus;
mod error;
mod filter;
mod judge;
mod known;
mod pattern;
mod process;
pub mod protocol;
mod report;
mod runner;

pub use adapter::WireAdapter;
pub use case::{Case, Level};
pub use corpus::Corpus;
pub use error::Error;
pub use filter::Filter;
pub use known::KnownFailures;
pub use process::Process;
pub use report::{CaseResult, Outcome, Report, matrix};
pub use runner::{Adapter, Breakdown, run};
