//! Writing events as JSON.

use std::fmt;
use std::sync::Arc;

use crate::event::Data;
use crate::{Framing, Json, Limits, WireEvent, WireValue};

mod as_serde;
mod error;
mod replace;
mod serde_field;
mod text;
mod writer;

pub use as_serde::{AsSerde, ValueAsSerde};
pub use error::{EncodeError, EncodeErrorKind};
use writer::Writer;

/// Encodes an event as compact JSON.
///
/// # Errors
///
/// If the event passes the default [`Limits`], a flattened map repeats a field's name, or a
/// `#[wire(serde)]` field fails.
#[inline]
pub fn to_string(event: &(impl WireEvent + ?Sized)) -> Result<String, EncodeError> {
    let mut json = Vec::with_capacity(256);
    encode(event, &mut json)?;
    Ok(into_string(json))
}

/// Appends an event to `out` as compact JSON. With room in `out`, it does not allocate.
///
/// # Errors
///
/// As [`to_string`]. `out` is then as it was.
#[inline]
pub fn encode(event: &(impl WireEvent + ?Sized), out: &mut Vec<u8>) -> Result<(), EncodeError> {
    Encoder::DEFAULT.encode(event, out)
}

pub(crate) fn into_string(json: Vec<u8>) -> String {
    String::from_utf8(json).expect("the encoder writes only UTF-8")
}

type MaskedHook = dyn Fn(&dyn std::error::Error) + Send + Sync;

/// An encoder with options. It holds no buffer, and is cheap to clone and to share.
///
/// A method fails if its output passes the [`Limits`], a flattened map repeats a field's name, or a
/// `#[wire(serde)]` field fails. One that appends then leaves its buffers as they were.
///
/// ```
/// use wire_core::{Encoder, Framing, WireEvent};
///
/// #[derive(WireEvent)]
/// struct Failed {
///     error: std::io::Error,
/// }
///
/// let encoder = Encoder::new().on_masked(|error| eprintln!("masked: {error}"));
/// let mut out = Vec::new();
/// encoder.encode_framed(&Failed { error: std::io::Error::other("secret") }, Framing::Sse, &mut out)?;
/// assert!(out.starts_with(br#"data: {"version":1,"type":"Failed""#));
/// # Ok::<(), wire_core::EncodeError>(())
/// ```
#[derive(Clone, Default)]
pub struct Encoder {
    limits: Limits,
    omits_bytes: bool,
    on_masked: Option<Arc<MaskedHook>>,
}

impl Encoder {
    const DEFAULT: &'static Self = &Self::new();

    /// The default limits, bytes as base64, and no hook.
    pub const fn new() -> Self {
        Self { limits: Limits::DEFAULT, omits_bytes: false, on_masked: None }
    }

    /// Sets the limits.
    #[must_use]
    pub const fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Writes bytes as `{"payload_omitted":true,"size_bytes":N}`.
    #[must_use]
    pub const fn omit_bytes(mut self) -> Self {
        self.omits_bytes = true;
        self
    }

    /// Calls `hook` with each error that is masked, for the host's own log.
    #[must_use]
    pub fn on_masked(
        mut self,
        hook: impl Fn(&dyn std::error::Error) + Send + Sync + 'static,
    ) -> Self {
        self.on_masked = Some(Arc::new(hook));
        self
    }

    pub(crate) fn masked_hook(&self) -> Option<&MaskedHook> {
        self.on_masked.as_deref()
    }

    /// Appends an event.
    #[inline]
    pub fn encode(
        &self,
        event: &(impl WireEvent + ?Sized),
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        Writer::append(
            self,
            out,
            None,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |writer| event.walk_event(writer),
        )
    }

    /// Appends an event as one frame, or nothing for a `#[wire(skip)]` variant.
    #[inline]
    pub fn encode_framed(
        &self,
        event: &(impl WireEvent + ?Sized),
        framing: Framing,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        framing.write(out, |out| self.encode(event, out)).or_else(|error| {
            // Tested only on failure, to keep it off the path of a token.
            if event.is_skipped() { Ok(()) } else { Err(error) }
        })
    }

    /// Appends an event, and moves its bytes to `blobs` for another channel. In their place stands
    /// `{"encoding":"binary","index":I,"size_bytes":N}`, where `I` is the position in `blobs`.
    pub fn encode_detached(
        &self,
        event: &(impl WireEvent + ?Sized),
        out: &mut Vec<u8>,
        blobs: &mut Vec<Vec<u8>>,
    ) -> Result<(), EncodeError> {
        let before = blobs.len();
        Writer::append(self, out, Some(blobs), |writer| event.walk_event(writer))
            .inspect_err(|_| blobs.truncate(before))
    }

    /// Appends a value, with no envelope.
    #[inline]
    pub fn encode_value(
        &self,
        value: &(impl WireValue + ?Sized),
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        Writer::append(self, out, None, |writer| value.walk(writer))
    }

    /// A value's wire form.
    pub fn to_json(&self, value: &(impl WireValue + ?Sized)) -> Result<Json<'static>, EncodeError> {
        let mut json = Vec::new();
        self.encode_value(value, &mut json)?;
        Ok(Json::from_encoded(json))
    }

    /// What an event's envelope would hold as `data`; all of a flat event.
    pub fn data(&self, event: &(impl WireEvent + ?Sized)) -> Result<Json<'static>, EncodeError> {
        self.to_json(&Data(event))
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Encoder")
            .field("limits", &self.limits)
            .field("omits_bytes", &self.omits_bytes)
            .finish_non_exhaustive()
    }
}
