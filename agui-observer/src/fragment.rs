//! Large CUSTOM events, cut into frames and put together again.
//!
//! A CUSTOM event whose JSON exceeds 48 KiB is cut every 4,096 code points. Each piece travels as
//! a CUSTOM event named [`NAME`], with the value `{"id", "index", "count", "data"}`. This is the
//! format of a13n's stream protocol, so either side can be its Python implementation.

use std::borrow::Cow;
use std::collections::VecDeque;

use wire_core::{Decoded, EncodeError, Encoder, Json, JsonObject, Limits, Reader, WireValue};

use crate::model::{Base, Custom, Event};

/// The name of a frame.
pub const NAME: &str = "a13n.stream.fragment";

pub(crate) const MAX_WHOLE_BYTES: usize = 48 * 1024;
/// Keeps a frame under 64 KiB however its text is escaped.
const PIECE_CHARS: usize = 4096;

#[derive(WireValue)]
#[wire(decode)]
struct Frame<'a> {
    id: Cow<'a, str>,
    index: u64,
    count: u64,
    data: Cow<'a, str>,
}

/// For an event that is too large to be sent whole, the JSON that comes before its value.
pub(crate) fn oversized(event: &Custom<'_>, limits: Limits) -> Result<Option<String>, EncodeError> {
    const FIXED_TEXT: usize = 128;
    const LONGEST_ESCAPE: usize = 6;
    let strings = event.name.len() + event.subagent_run_id.as_deref().map_or(0, str::len);
    let metadata = event.base.metadata.as_ref().map_or(0, |metadata| metadata.as_str().len());
    let value = event.value.as_str().len();
    if FIXED_TEXT + LONGEST_ESCAPE * strings + metadata + value <= MAX_WHOLE_BYTES {
        return Ok(None);
    }
    let encoder = Encoder::new().limits(limits);
    let mut empty = sibling(event, &event.name, Json::default());
    empty.base.metadata = event.base.metadata.as_ref().map(JsonObject::borrowed);
    let empty = encoder.to_json(&empty)?;
    let head = empty.as_str().strip_suffix("null}").expect("the value is an event's last member");
    let size = head.len() + value + 1;
    if size > limits.event_bytes {
        // The encoder words the refusal.
        encoder.to_json(event)?;
    }
    Ok((size > MAX_WHOLE_BYTES).then(|| head.to_owned()))
}

/// The frames of `event`, whose JSON begins with `head`.
pub(crate) fn split<'a>(
    event: &'a Custom<'_>,
    head: &'a str,
    id: &'a str,
) -> impl Iterator<Item = Result<Custom<'a>, EncodeError>> {
    let mut rest = [head, event.value.as_str(), "}"];
    let chars: usize = rest.iter().map(|text| text.chars().count()).sum();
    let count = chars.div_ceil(PIECE_CHARS) as u64;
    (0..count).map(move |index| {
        let frame = Frame { id: id.into(), index, count, data: next_piece(&mut rest) };
        Ok(sibling(event, NAME, Encoder::new().to_json(&frame)?))
    })
}

/// An event with the time and owner of `event`.
fn sibling<'a>(event: &'a Custom<'_>, name: &'a str, value: Json<'a>) -> Custom<'a> {
    Custom {
        base: Base { timestamp: event.base.timestamp, ..Base::default() },
        subagent_run_id: event.subagent_run_id.as_deref().map(Cow::Borrowed),
        name: name.into(),
        value,
    }
}

fn next_piece<'a>(texts: &mut [&'a str]) -> Cow<'a, str> {
    let (mut piece, mut wanted) = (Cow::Borrowed(""), PIECE_CHARS);
    for text in texts {
        while wanted > 0 && !text.is_empty() {
            // So many bytes hold at most so many characters.
            let more;
            (more, *text) = text.split_at(text.ceil_char_boundary(wanted));
            wanted -= more.chars().count();
            piece += more;
        }
    }
    piece
}

/// Puts fragmented events together again, within fixed bounds. It never yields a partial event.
///
/// ```
/// use agui_observer::{Item, Observer, fragment::Assembler, model::Event};
/// use wire_core::Json;
///
/// let text = format!("\"{}\"", "x".repeat(60_000));
/// let value = Json::parse(&text)?;
/// let item = Item::custom("acme.log", value);
///
/// let mut assembler = Assembler::new();
/// let mut whole = Vec::new();
/// for event in Observer::new().observe(&item)? {
///     if let Event::Custom(custom) = event {
///         whole.extend(assembler.accept(custom));
///     }
/// }
/// assert_eq!((whole.len(), whole[0].value.as_str()), (1, text.as_str()));
/// assert!(!assembler.gap());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Assembler {
    /// The oldest first.
    pending: VecDeque<Assembly>,
    max_pending: usize,
    max_bytes: usize,
    gap: bool,
}

#[derive(Clone, Debug)]
struct Assembly {
    id: String,
    count: u64,
    received: u64,
    text: String,
}

impl Default for Assembler {
    fn default() -> Self {
        Self::new()
    }
}

impl Assembler {
    /// Holds up to 8 unfinished events of 64 MiB together.
    pub fn new() -> Self {
        Self::with_limits(8, Limits::DEFAULT.event_bytes)
    }

    /// Holds up to `max_pending` unfinished events of `max_bytes` together. One event too many
    /// drops the oldest, and one byte too many drops the event that it belongs to.
    pub fn with_limits(max_pending: usize, max_bytes: usize) -> Self {
        Self { pending: VecDeque::new(), max_pending, max_bytes, gap: false }
    }

    /// Takes the next CUSTOM event. One that is no frame comes straight back; a frame gives
    /// nothing until it completes its event. Frames of different events may interleave.
    pub fn accept<'a>(&mut self, event: Custom<'a>) -> Option<Custom<'a>> {
        if event.name != NAME {
            return Some(event);
        }
        let added = event.value.decode().ok().and_then(|frame| self.add(&frame));
        self.gap |= added.is_none();
        let whole = self.parse(&added??);
        self.gap |= whole.is_none();
        whole
    }

    /// Whether any event was lost: a frame was missing, out of order or malformed, or a bound was
    /// passed. It stays set.
    pub fn gap(&self) -> bool {
        self.gap
    }

    /// How many events are unfinished.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Says that no more frames will come, so whatever is unfinished is a gap.
    pub fn finish(&mut self) {
        self.gap |= !self.pending.is_empty();
        self.pending.clear();
    }

    /// `None` if the frame does not fit; else the event's text, if the frame was its last.
    fn add(&mut self, frame: &Frame<'_>) -> Option<Option<String>> {
        let mut at = self.pending.iter().position(|assembly| assembly.id == frame.id);
        if frame.index == 0 {
            // Starting again abandons what came before.
            let abandoned = at.or((self.pending.len() >= self.max_pending).then_some(0));
            self.gap |= abandoned.and_then(|at| self.pending.remove(at)).is_some();
            at = Some(self.pending.len());
            let (id, text) = (frame.id.to_string(), String::new());
            self.pending.push_back(Assembly { id, count: frame.count, received: 0, text });
        }
        let at = at?;
        let held: usize = self.pending.iter().map(|assembly| assembly.text.len()).sum();
        let assembly = &mut self.pending[at];
        if (frame.index, frame.count) != (assembly.received, assembly.count)
            || frame.index >= frame.count
            || held + frame.data.len() > self.max_bytes
        {
            self.pending.remove(at);
            return None;
        }
        assembly.text += &frame.data;
        assembly.received += 1;
        let is_complete = assembly.received == assembly.count;
        Some(is_complete.then(|| self.pending.remove(at)).flatten().map(|assembly| assembly.text))
    }

    fn parse(&self, text: &str) -> Option<Custom<'static>> {
        let limits = Limits::DEFAULT.with_event_bytes(self.max_bytes);
        match Reader::new(text).limits(limits).event() {
            Ok(Decoded::Event(Event::Custom(whole))) if whole.name != NAME => {
                Some(whole.into_owned())
            }
            _ => None,
        }
    }
}
