//! Lays out lines: gutters, styles, and who may write when several speak at once.

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::io;
use std::ops::RangeInclusive;

use super::Printable;
use super::summary::Preview;

/// While another message is in the middle of a line, text waits for a line of its own or this much.
const WAITING_BYTES: usize = 160;
const NAME_CHARACTERS: usize = 24;
const MAX_INDENT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
}

impl Style {
    fn escape(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Bold => "\x1b[1m",
            Self::Dim => "\x1b[2m",
            Self::Red => "\x1b[31m",
            Self::Green => "\x1b[32m",
            Self::Yellow => "\x1b[33m",
            Self::Cyan => "\x1b[36m",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Voice {
    Agent,
    User,
    Instructions,
    Reasoning,
    Failure,
}

impl Voice {
    /// How its lines are set. The mark tells them apart where there is no colour.
    fn mark_and_style(self) -> (&'static str, Style) {
        match self {
            Self::Agent => ("", Style::Plain),
            Self::User => ("> ", Style::Bold),
            Self::Instructions => ("# ", Style::Dim),
            Self::Reasoning => ("┆ ", Style::Dim),
            Self::Failure => ("  ", Style::Red),
        }
    }
}

/// The run itself or one subagent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LaneId(usize);

/// One message in its lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Speaker {
    pub lane: LaneId,
    pub voice: Voice,
    number: u64,
}

#[derive(Debug, Default)]
struct Lane {
    depth: usize,
    gutter: String,
}

#[derive(Debug)]
pub(super) struct Page {
    pub color: bool,
    text: String,
    lanes: Vec<Lane>,
    speakers: u64,
    /// Whose line is unfinished.
    mid_line: Option<Speaker>,
    /// By lane, and then by the number of the speaker.
    waiting: BTreeMap<(LaneId, u64), (Speaker, String)>,
}

impl Default for Page {
    fn default() -> Self {
        Self {
            color: false,
            text: String::new(),
            lanes: vec![Lane::default()],
            speakers: 0,
            mid_line: None,
            waiting: BTreeMap::new(),
        }
    }
}

impl Page {
    pub fn lane(&mut self, name: &str, parent: LaneId) -> LaneId {
        let depth = self.lanes[parent.0].depth + 1;
        let indent = "  ".repeat(depth.min(MAX_INDENT));
        let gutter = format!("{indent}{} │ ", Preview::new(name, NAME_CHARACTERS));
        self.lanes.push(Lane { depth, gutter });
        LaneId(self.lanes.len() - 1)
    }

    pub fn speaker(&mut self, lane: LaneId, voice: Voice) -> Speaker {
        self.speakers += 1;
        Speaker { lane, voice, number: self.speakers }
    }

    /// Adds text to a message. Parallel messages take turns by the line, not by the token.
    pub fn say(&mut self, speaker: Speaker, text: &str) {
        if text.is_empty() {
            return;
        }
        if self.mid_line == Some(speaker) {
            return self.set(speaker, text);
        }
        if self.mid_line.is_some() {
            let key = (speaker.lane, speaker.number);
            let (_, held) = self.waiting.entry(key).or_insert((speaker, String::new()));
            if held.len() + text.len() < WAITING_BYTES && !text.contains('\n') {
                held.push_str(text);
                return;
            }
        }
        self.release(speaker.lane, speaker.number..=speaker.number);
        self.set(speaker, text);
    }

    /// Ends a message.
    pub fn stop(&mut self, speaker: Speaker) {
        self.release(speaker.lane, speaker.number..=speaker.number);
        if self.mid_line == Some(speaker) {
            self.end_line();
        }
    }

    /// Adds a whole message.
    pub fn say_all(&mut self, lane: LaneId, voice: Voice, text: &str) {
        let speaker = self.speaker(lane, voice);
        self.say(speaker, text);
        self.stop(speaker);
    }

    /// Adds a line about the run: a headline, then dim detail. Both must be safe already.
    pub fn status(&mut self, lane: LaneId, style: Style, headline: fmt::Arguments, detail: &str) {
        self.release(lane, 0..=u64::MAX);
        self.end_line();
        self.gutter(lane, false);
        self.styled(style, headline);
        if !detail.is_empty() {
            self.text.push_str(": ");
            self.styled(Style::Dim, detail);
        }
        self.text.push('\n');
    }

    /// Writes all that waits, and ends the line.
    pub fn settle(&mut self) {
        for (speaker, held) in std::mem::take(&mut self.waiting).into_values() {
            self.set(speaker, &held);
        }
        self.end_line();
    }

    pub fn write_to(&mut self, out: &mut impl io::Write) -> io::Result<()> {
        let written = out.write_all(self.text.as_bytes());
        self.text.clear();
        written
    }

    fn release(&mut self, lane: LaneId, speakers: RangeInclusive<u64>) {
        if self.waiting.is_empty() {
            return;
        }
        let keys = (lane, *speakers.start())..=(lane, *speakers.end());
        let released: Vec<_> = self.waiting.extract_if(keys, |_, _| true).collect();
        for (_, (speaker, held)) in released {
            self.set(speaker, &held);
        }
    }

    fn set(&mut self, speaker: Speaker, text: &str) {
        let (mark, style) = speaker.voice.mark_and_style();
        for piece in text.split_inclusive('\n') {
            let words = piece.trim_suffix('\n');
            let ends_line = words.len() < piece.len();
            let words = words.trim_suffix('\r');
            if self.mid_line != Some(speaker) {
                if words.is_empty() && !ends_line {
                    continue;
                }
                self.end_line();
                self.gutter(speaker.lane, words.is_empty() && mark.is_empty());
                self.styled(style, if words.is_empty() { mark.trim_end() } else { mark });
                self.mid_line = Some(speaker);
            }
            self.styled(style, Printable::lines(words));
            if ends_line {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.mid_line.take().is_some() {
            self.text.push('\n');
        }
    }

    fn gutter(&mut self, lane: LaneId, alone: bool) {
        let gutter = std::mem::take(&mut self.lanes[lane.0].gutter);
        if !gutter.is_empty() {
            self.styled(Style::Cyan, if alone { gutter.trim_end() } else { &gutter });
        }
        self.lanes[lane.0].gutter = gutter;
    }

    /// No style outlasts a write, so that an interrupted program leaves the terminal as it was.
    fn styled(&mut self, style: Style, text: impl fmt::Display) {
        let written = if self.color && style != Style::Plain {
            write!(self.text, "{}{text}\x1b[0m", style.escape())
        } else {
            write!(self.text, "{text}")
        };
        written.expect("a string takes any text");
    }
}
