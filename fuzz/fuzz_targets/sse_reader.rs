//! `FrameReader` agrees with a reference parser, and its result does not depend on chunking.

#![no_main]

use libfuzzer_sys::fuzz_target;
use wire_core::{FrameError, FrameErrorKind, FrameReader, Framing, Limits};
use wire_fuzz::{FrameResult, OwnedFrame, StreamInput};

fuzz_target!(|input: &[u8]| {
    let Some(input) = StreamInput::parse(input) else { return };
    let (bytes, chunks) = (input.bytes, input.split_into_chunks());
    let body = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);

    for (framing, expected) in
        [(Framing::Sse, parse_sse(body)), (Framing::JsonLines, parse_json_lines(body))]
    {
        assert_eq!(read_frames(framing, Limits::DEFAULT, &[bytes]), expected);
        assert_eq!(read_frames(framing, Limits::DEFAULT, &chunks), expected);

        let limited = read_frames(framing, input.small_limits, &[bytes]);
        assert_eq!(read_frames(framing, input.small_limits, &chunks), limited);
        // A limit may reject a frame, but never alters one or drops one without an error.
        assert!(limited.len() >= expected.len(), "a frame was dropped without an error");
        let mut remaining = expected.iter().flatten();
        for frame in limited.iter().flatten() {
            assert!(frame.data.len() <= input.small_limits.event_bytes);
            let original = remaining.find(|original| original.line == frame.line).unwrap();
            assert_eq!((&frame.data, &frame.id), (&original.data, &original.id));
        }
    }
});

fn read_frames(framing: Framing, limits: Limits, chunks: &[&[u8]]) -> Vec<FrameResult> {
    let (mut reader, mut frames) = (FrameReader::new(framing).limits(limits), Vec::new());
    for chunk in chunks.iter().map(Some).chain([None]) {
        match chunk {
            Some(chunk) => reader.push(chunk),
            None => reader.finish(),
        }
        while let Some(frame) = reader.next_frame().transpose() {
            frames.push(frame.map(OwnedFrame::from));
        }
    }
    frames
}

/// A frame of the reference parsers, before UTF-8 validation.
#[derive(Default)]
struct RawFrame<'a> {
    data_lines: Vec<&'a [u8]>,
    line: u64,
    id: Option<&'a [u8]>,
    carriage_return: bool,
}

impl RawFrame<'_> {
    fn validate(self, unterminated: bool) -> FrameResult {
        let Self { data_lines, line, id, carriage_return } = self;
        let decode = |bytes| {
            String::from_utf8(bytes).map_err(|_| FrameError { line, kind: FrameErrorKind::NotUtf8 })
        };
        let (data, id) = (decode(data_lines.join(&b'\n'))?, id.map(Vec::from).map(decode));
        Ok(OwnedFrame { data, line, id: id.transpose()?, carriage_return, unterminated })
    }
}

/// The event stream algorithm of the HTML standard, on complete input.
fn parse_sse(mut rest: &[u8]) -> Vec<FrameResult> {
    let (mut frames, mut frame, mut line_number) = (Vec::new(), RawFrame::default(), 0);
    while !rest.is_empty() {
        let length = rest.iter().take_while(|byte| !b"\r\n".contains(byte)).count();
        let (line, ending) = rest.split_at(length);
        rest = ending.strip_prefix(b"\r\n").or(ending.get(1..)).unwrap_or_default();
        line_number += 1;
        frame.carriage_return |= ending.starts_with(b"\r");

        let mut parts = line.splitn(2, |&byte| byte == b':');
        let (name, value) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match name {
            b"data" => {
                if frame.data_lines.is_empty() {
                    frame.line = line_number;
                }
                frame.data_lines.push(value);
            }
            b"id" if !value.contains(&0) => frame.id = Some(value),
            _ if !line.is_empty() => {}
            _ if frame.data_lines.is_empty() => frame.id = None,
            _ => frames.push(std::mem::take(&mut frame).validate(false)),
        }
    }
    frames.extend((!frame.data_lines.is_empty()).then(|| frame.validate(true)));
    frames
}

fn parse_json_lines(bytes: &[u8]) -> Vec<FrameResult> {
    let lines = (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n'));
    let frames = lines.filter(|(_, text)| !text.trim_ascii().is_empty()).map(|(line, text)| {
        let without_lf = text.strip_suffix(b"\n");
        let text = without_lf.unwrap_or(text);
        let data_lines = vec![text.strip_suffix(b"\r").unwrap_or(text)];
        RawFrame { data_lines, line, id: None, carriage_return: text.ends_with(b"\r") }
            .validate(without_lf.is_none())
    });
    frames.collect()
}
