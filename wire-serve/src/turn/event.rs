//! What a harness's stream may yield.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use agui_observer::Source;
use futures_util::{Stream, StreamExt};
use wire_core::WireEvent;

use super::Turn;
use super::failure::{self, Failure};
use super::relay::Relay;
use crate::frames::Frames;

/// One line from a harness in another language: an axio envelope or an a13n item.
///
/// a13n items are not envelopes, so a turn that yields them serves AG-UI only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HarnessLine(pub String);

/// An item of a harness's stream. It is implemented for:
///
/// - any [`WireEvent`] that is a [`Source`], which is to say that it has a meaning in AG-UI;
/// - [`HarnessLine`];
/// - a `Result` of either. An `Err` ends the turn, and only the log gets its text, unless it is a
///   [`PublicError`](wire_core::PublicError), has a `#[wire(error)]` code, or is an
///   `anyhow::Error` that downcasts to either.
///
/// `Kind` keeps these cases apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a turn cannot yield `{Self}`",
    note = "derive `WireEvent` and implement `agui_observer::Source` for it",
    note = "a `HarnessLine` works too, as does a `Result` whose error is `Send + Sync`"
)]
pub trait TurnEvent<Kind> {
    #[doc(hidden)]
    fn relay(self, relay: &mut Relay, frames: &mut Frames) -> Result<(), Failure>;
}

#[derive(Debug)]
pub struct Typed;
#[derive(Debug)]
pub struct Untyped;
#[derive(Debug)]
pub struct Fallible<Kind>(PhantomData<Kind>);

impl<E: WireEvent + Source> TurnEvent<Typed> for E {
    #[inline]
    fn relay(self, relay: &mut Relay, frames: &mut Frames) -> Result<(), Failure> {
        relay.event(&self, frames)
    }
}

impl TurnEvent<Untyped> for HarnessLine {
    fn relay(self, relay: &mut Relay, frames: &mut Frames) -> Result<(), Failure> {
        relay.line(&self.0, frames)
    }
}

impl<Kind, T: TurnEvent<Kind>, E: Into<Failure> + 'static> TurnEvent<Fallible<Kind>>
    for Result<T, E>
{
    #[inline]
    fn relay(self, relay: &mut Relay, frames: &mut Frames) -> Result<(), Failure> {
        self.map_err(failure::from_error)?.relay(relay, frames)
    }
}

/// A harness's stream without its types.
pub(crate) trait Events: Send {
    /// Relays the next item.
    fn poll_relay(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        relay: &mut Relay,
        frames: &mut Frames,
    ) -> Poll<Option<Result<(), Failure>>>;
}

pub(crate) type Harness = Box<dyn Fn(Turn) -> Pin<Box<dyn Events>> + Send + Sync>;

pub(crate) fn erase<S, Kind>(harness: impl Fn(Turn) -> S + Send + Sync + 'static) -> Harness
where
    S: Stream<Item: TurnEvent<Kind>> + Send + 'static,
    Kind: 'static,
{
    Box::new(move |turn| Box::pin(harness(turn).map(|item| (item, PhantomData::<Kind>))))
}

impl<S, T: TurnEvent<Kind>, Kind> Events for S
where
    S: Stream<Item = (T, PhantomData<Kind>)> + Send,
{
    fn poll_relay(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        relay: &mut Relay,
        frames: &mut Frames,
    ) -> Poll<Option<Result<(), Failure>>> {
        Poll::Ready(ready!(self.poll_next(cx)).map(|(item, _)| item.relay(relay, frames)))
    }
}
