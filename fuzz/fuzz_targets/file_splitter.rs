//! `FileReader` gives the same frames however its source is chunked, and finds the same events in
//! every layout.

#![no_main]

use std::io::{self, Read};

use libfuzzer_sys::fuzz_target;
use serde_json::{Map, Value};
use wire_conformance::file::FileReader;
use wire_core::Limits;
use wire_fuzz::{FrameResult, OwnedFrame, StreamInput};

fuzz_target!(|input: &[u8]| {
    let Some(input) = StreamInput::parse(input) else { return };
    for limits in [Limits::DEFAULT, input.small_limits] {
        let chunks = input.split_into_chunks();
        assert_eq!(read_frames(limits, chunks), read_frames(limits, vec![input.bytes]));
    }

    let lines = input.bytes.split(|&byte| byte == b'\n').take(4);
    let objects = lines.filter_map(|line| serde_json::from_slice::<Map<_, _>>(line).ok());
    let events: Vec<_> = objects.map(Value::Object).collect();
    if !events.is_empty() {
        check_layout(&events, input.small_limits.event_bytes);
    }
});

/// Saves `events` in the layout and encoding that `variation` selects, and reads them back.
fn check_layout(events: &[Value], variation: usize) {
    let format_each = |format: fn(&Value) -> String| events.iter().map(format).collect::<String>();
    let text = match variation % 6 {
        0 => format_each(|event| format!("{event}\n")),
        1 => format_each(|event| format!("{event:#}\n")),
        2 => format_each(|event| format!("{event}")),
        3 => format_each(|event| format!("data: {event}\n\n")),
        4 => Value::from(events).to_string(),
        _ => format!("{:#}", Value::from(events)),
    };
    let saved = text.replace('\n', ["\n", "\r\n", "\r"][variation / 6 % 3]);
    let bytes = match variation / 18 % 4 {
        0 => saved.into_bytes(),
        1 => format!("\u{feff}{saved}").into_bytes(),
        2 => format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    };

    let frames = read_frames(Limits::DEFAULT, vec![&bytes]).unwrap();
    assert_eq!(frames.len(), events.len());
    for (frame, event) in frames.into_iter().map(Result::unwrap).zip(events) {
        assert_eq!(&serde_json::from_str::<Value>(&frame.data).unwrap(), event);
        assert!(!frame.unterminated);
        let first_line = frame.data.split(['\r', '\n']).next().unwrap();
        assert!(text.lines().nth(frame.line as usize - 1).unwrap().contains(first_line));
    }
}

/// The frames, or the message of the error that rejects the file.
fn read_frames(limits: Limits, mut chunks: Vec<&[u8]>) -> Result<Vec<FrameResult>, String> {
    chunks.reverse();
    let (mut reader, mut frames) = (FileReader::new(ChunkedSource(chunks)).limits(limits), vec![]);
    while reader.fill().map_err(|error| error.to_string())? {
        while let Some(frame) = reader.next_frame().transpose() {
            frames.push(frame.map(OwnedFrame::from));
        }
    }
    Ok(frames)
}

/// Returns at most one chunk for each read. The chunks are in reverse order.
struct ChunkedSource<'a>(Vec<&'a [u8]>);

impl Read for ChunkedSource<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.pop_if(|chunk| chunk.is_empty());
        self.0.last_mut().map_or(Ok(0), |chunk| chunk.read(buffer))
    }
}
