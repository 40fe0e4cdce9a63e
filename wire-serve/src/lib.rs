//! An authenticated endpoint for agent turns, as an axum router.
//!
//! You supply an [`Authenticator`] and a function from a [`Turn`] to a stream of your own events.
//! The [`Edge`] runs one turn per session at a time, cancels it when its client leaves, ends every
//! stream, keeps error text from clients, and slows the harness to its reader's pace.
//!
//! ```no_run
//! use agui_observer::{Item, ObserveError, Plan, Source};
//! use futures_util::stream;
//! use wire_core::WireEvent;
//! use wire_serve::{Edge, Issuer, Tokens, Turn};
//!
//! #[derive(WireEvent)]
//! enum Event {
//!     Token { text: String },
//!     Done,
//! }
//!
//! impl Source for Event {
//!     fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
//!         plan.push(match self {
//!             Self::Token { text } => Item::text(text),
//!             Self::Done => Item::finished(),
//!         })
//!     }
//! }
//!
//! # async fn run() -> std::io::Result<()> {
//! let tokens = Tokens::new([("ada", "a long random token")]);
//! let edge = Edge::builder(tokens, Issuer::from_key_file("id.key")?).build(|turn: Turn| {
//!     let text = format!("Hello, {}.", turn.identity.subject());
//!     stream::iter([Event::Token { text }, Event::Done])
//! });
//! edge.serve(tokio::net::TcpListener::bind("127.0.0.1:8000").await?).await
//! # }
//! ```
//!
//! | Route | Does |
//! |---|---|
//! | `POST /agui` | `RunAgentInput` in, AG-UI over SSE out |
//! | `POST /events` | The same body; envelopes out, as SSE or JSON Lines by `Accept` |
//! | `GET /ws` | Many turns on one socket, in either protocol |
//! | `POST /threads/{threadId}/runs/{runId}/cancel` | Stops the turn |
//! | `GET /threads/{threadId}/runs/{runId}` | The run from its start, or after `Last-Event-ID` |

mod admission;
mod auth;
mod edge;
mod feed;
mod frames;
mod http;
mod identity;
mod input;
mod lifecycle;
mod limits;
mod listener;
mod log;
mod log_writer;
mod origin;
mod refusal;
mod runs;
mod socket;
pub mod store;
mod turn;

pub use auth::{Authenticator, Tokens, bearer_token};
pub use edge::{Builder, Edge};
pub use identity::{Identity, Issuer, SessionId};
pub use limits::Limits;
pub use log_writer::{LogFlushGuard, LogWriter};
pub use turn::{HARNESS_UNAVAILABLE, HarnessLine, SessionGuard, Turn, TurnEvent};
