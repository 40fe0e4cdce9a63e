use wire_core::{Encoder, FrameReader, Framing, Json, Limits};

use crate::Holder;

/// Reads `input` in chunks of every size, which must all give the same frames.
fn frames(framing: Framing, input: &[u8]) -> Vec<String> {
    let read = |size| {
        let mut reader = FrameReader::new(framing).limits(Limits::DEFAULT.with_event_bytes(10));
        let mut found = Vec::new();
        for chunk in input.chunks(size).map(Some).chain([None]) {
            match chunk {
                Some(chunk) => reader.push(chunk),
                None => reader.finish(),
            }
            while let Some(frame) = reader.next_frame().transpose() {
                found.push(frame.map_or_else(
                    |error| error.to_string(),
                    |frame| {
                        let id = frame.id.map(|id| format!(" id={id}")).unwrap_or_default();
                        let cr = if frame.carriage_return { " CR" } else { "" };
                        let cut = if frame.unterminated { " cut" } else { "" };
                        format!("{} {}{id}{cr}{cut}", frame.line, frame.data)
                    },
                ));
            }
        }
        found
    };
    let whole = read(usize::MAX);
    (1..input.len()).for_each(|size| assert_eq!(read(size), whole, "in chunks of {size}"));
    whole
}

#[test]
fn writing_uses_lf_only() {
    let mut out = Vec::new();
    Encoder::new().encode_framed(&Holder("\r\n"), Framing::Sse, &mut out).unwrap();
    Encoder::new().encode_framed(&Holder(1), Framing::JsonLines, &mut out).unwrap();
    Framing::Sse.write_json(&Json::parse("[\n]").unwrap(), &mut out);
    let expected = concat!(
        "data: {\"version\":1,\"type\":\"Holder\",\"data\":\"\\r\\n\"}\n\n",
        "{\"version\":1,\"type\":\"Holder\",\"data\":1}\n",
        "data: []\n\n",
    );
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn sse_follows_its_grammar() {
    let input = "\u{feff}data:é\n\n: ping\n\nevent: x\nid: 7\ndata: a\ndata\ndata:  b\nretry: 1\n\ndatum: no\n\ndata: c\r\n\r\ndata: d\r\rdata: e\n\ndata: f\n";
    assert_eq!(
        frames(Framing::Sse, input.as_bytes()),
        ["1 é", "7 a\n\n b id=7", "14 c CR", "16 d CR", "18 e", "20 f cut"]
    );
}

#[test]
fn json_lines_split_on_lf_only() {
    let input = "\u{feff}1\r\n\n  \r\n\"\u{2028}\"\n[\r]\n2";
    assert_eq!(
        frames(Framing::JsonLines, input.as_bytes()),
        ["1 1 CR", "4 \"\u{2028}\"", "5 [\r]", "6 2 cut"]
    );
    assert!(frames(Framing::JsonLines, b"").is_empty());
}

#[test]
fn a_bad_frame_is_one_error_and_reading_goes_on() {
    let too_large = |line| format!("line {line}: the event is larger than the limit of 10 bytes");
    assert_eq!(
        frames(
            Framing::JsonLines,
            b"0123456789\n0123456789a\n0123456789012345678901234567890123456789\n\xff\n1\n"
        ),
        [
            "1 0123456789",
            &too_large(2),
            &too_large(3),
            "line 4: the event is not valid UTF-8",
            "5 1"
        ]
    );
    let sse = b"data: 0123456789\n\ndata: 0123456789012345678\ndata: x\n\ndata: 012345678\ndata: 012345678\ndata: x\n\ndata: 1\n\n";
    assert_eq!(frames(Framing::Sse, sse), ["1 0123456789", &too_large(3), &too_large(6), "10 1"]);
}

#[test]
fn invalid_utf8_does_not_affect_a_frame_that_contains_u001a() {
    let error = |line| format!("line {line}: the event is not valid UTF-8");
    assert_eq!(
        frames(Framing::JsonLines, b"\x1a\n\xff\n\x1a"),
        ["1 \x1a", &error(2), "3 \x1a cut"]
    );
    let sse = b"data: \x1a\n\n: \xff\ndata: \x1a\n\ndata: a\ndata: \xff\n\nid: \xff\ndata: b\n\n";
    assert_eq!(frames(Framing::Sse, sse), ["1 \x1a", "4 \x1a", &error(6), &error(10)]);
}

#[test]
fn an_sse_id_that_contains_nul_is_ignored() {
    let input = b"id: 1\nid: 2\0\ndata: a\n\nid: \0\ndata: b\n\n";
    assert_eq!(frames(Framing::Sse, input), ["3 a id=1", "6 b"]);
}
