use std::io;

use serde_json::ser::Formatter;

use crate::json::compact;
use crate::{Encoder, Limits};

/// Holds a `#[wire(serde)]` field to the encoder's rules for bytes, line breaks and depth.
pub(super) struct SerdeFormat {
    pub omits_bytes: bool,
    pub levels_left: usize,
}

impl SerdeFormat {
    fn open(&mut self, bracket: &[u8], out: &mut (impl io::Write + ?Sized)) -> io::Result<()> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(io::ErrorKind::QuotaExceeded)?;
        out.write_all(bracket)
    }

    fn close(&mut self, bracket: &[u8], out: &mut (impl io::Write + ?Sized)) -> io::Result<()> {
        self.levels_left += 1;
        out.write_all(bracket)
    }
}

impl Formatter for SerdeFormat {
    fn begin_array<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(b"[", out)
    }

    fn end_array<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(b"]", out)
    }

    fn begin_object<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(b"{", out)
    }

    fn end_object<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(b"}", out)
    }

    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        let encoder = Encoder { omits_bytes: self.omits_bytes, ..Encoder::new() };
        let encoder = encoder.limits(Limits::DEFAULT.with_event_bytes(usize::MAX));
        out.write_all(encoder.to_json(bytes).map_err(io::Error::other)?.as_str().as_bytes())
    }

    fn write_raw_fragment<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        json: &str,
    ) -> io::Result<()> {
        out.write_all(compact(json).as_bytes())
    }
}
