//! The AG-UI 1.0 model, the observer that produces it and the consumer that reads it.
//!
//! | To | Use |
//! |---|---|
//! | Turn your own events into AG-UI | [`Observer`], with a [`Source`] that names each as an [`Item`] |
//! | The same for a harness's events | [`Line`] for axio and a13n, [`axio`], or the `rig` feature |
//! | Hide or edit what is sent | A [`Processor`], such as [`HideTool`] |
//! | Verify anyone's stream, and fold it into messages and state | [`consumer`] |
//! | Show a stream in a terminal | [`render`] |
//!
//! Nothing here has a clock, a task or a socket.

mod a13n;
pub mod axio;
pub mod consumer;
pub mod fragment;
mod line;
pub mod marks;
pub mod model;
mod observer;
mod provider;
pub mod render;
#[cfg(feature = "rig")]
pub mod rig;
mod tree;

pub use line::{Line, LineFormat};
pub use observer::{
    AsCustom, BoxError, CallRef, Draft, Editable, Ending, ErrorKind, Framed, HideTool, Item,
    MessageKind, MessageRef, ObserveError, Observer, Outcome, Plan, Processor, Sink, Source,
    Verdict,
};
