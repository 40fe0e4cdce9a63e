//! Files as people save them.

use std::io::{self, Read};

use proptest::prelude::*;
use serde_json::{Value, json};
use wire_conformance::file::FileReader;
use wire_core::{Frame, Limits};

/// Gives at most `step` bytes for each read.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..length])
    }
}

/// What `describe` says of each frame, and every error, which must not depend on the chunking.
fn read_with(bytes: &[u8], limits: Limits, describe: fn(&Frame) -> String) -> Vec<String> {
    let read = |step| {
        let mut reader = FileReader::new(Trickle { bytes, step }).limits(limits);
        let mut seen = Vec::new();
        while reader.fill().map_err(|error| seen.push(error.to_string())) == Ok(true) {
            while let Some(next) = reader.next_frame().transpose() {
                seen.push(match next {
                    Ok(frame) => describe(&frame),
                    Err(error) => format!("{}: {:?}", error.line, error.kind),
                });
            }
        }
        seen
    };
    let whole = read(usize::MAX);
    for step in [1, 2, 7] {
        assert_eq!(read(step), whole, "in reads of {step} bytes");
    }
    whole
}

fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes.as_ref(), Limits::DEFAULT, |frame| format!("{}: {}", frame.line, frame.data))
}

fn flags(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes.as_ref(), Limits::DEFAULT, |frame| {
        format!("cr={} cut={}", frame.carriage_return, frame.unterminated)
    })
}

fn utf16(text: &str, encode: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(encode).collect()
}

fn events() -> Vec<Value> {
    vec![
        json!({"type": "A"}),
        json!({"type": "B", "delta": "}{ \" \\ ] 潮 🙂\n\u{2028}", "list": [{"a": []}, {}, 1]}),
        json!({"type": "C", "nested": {"deep": {}}}),
    ]
}

fn layouts() -> Vec<String> {
    let each = |write: &dyn Fn(&Value) -> String| events().iter().map(write).collect::<String>();
    let flat = |text: String| text.lines().map(|line| format!("{}\n", line.trim())).collect();
    vec![
        each(&|event| format!("{event}\n")),
        each(&|event| format!("\n  {event} \t\n\n")),
        each(&|event| format!("{event},\n")),
        each(&|event| format!("{event}")),
        each(&|event| format!("\u{feff}{event}\n")).replacen('\u{feff}', "", 1),
        each(&|event| format!("{event:#}\n")),
        each(&|event| flat(format!("{event:#}"))),
        each(&|event| format!("[{event}]\n")),
        each(&|event| format!("data: {event}\n\n")),
        each(&|event| format!(": ping\n\nevent: message\nid: 1\ndata:{event}\n\n")),
        format!("{}", json!(events())),
        format!("{:#}\n", json!(events())),
        flat(format!("{:#}", json!(events()))),
    ]
}

#[test]
fn every_way_of_saving_gives_the_same_events() {
    let headers = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 307 \r\nlocation: /b\r\n\r\n\
                   HTTP/1.1 200 OK\r\nid: 7\r\nContent-Type: text/event-stream\r\n\r\n";
    let expected: Vec<_> = events().iter().map(Value::to_string).collect();
    for text in layouts() {
        let windows = text.replace('\n', "\r\n");
        for saved in [
            text.clone().into_bytes(),
            text.trim_end().into(),
            format!("\n\n{text}\n\n").into(),
            format!("\u{feff}{text}").into(),
            format!("{headers}{text}").into(),
            format!("```json\n{text}\n```\n").into(),
            text.replace('\n', "\r").into(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&format!("{headers}{windows}"), u16::to_be_bytes),
            windows.into(),
        ] {
            let found = read_with(&saved, Limits::DEFAULT, |frame| {
                serde_json::from_str::<Value>(frame.data).expect(frame.data).to_string()
            });
            assert_eq!(found, expected, "{:?}", String::from_utf8_lossy(&saved));
        }
    }
}

#[test]
fn lines_are_those_of_the_file() {
    assert_eq!(read("\n{}\r\n\r\n{}\r{}\n{}"), ["2: {}", "4: {}", "5: {}", "6: {}"]);
    assert_eq!(read("[\n {\n },\n {}, {}\n]"), ["2: {\n }", "4: {}", "4: {}"]);
    assert_eq!(read("HTTP/1.1 200 OK\r\nA: b\r\n\r\n\ndata: 1\n\ndata: 2\n\n"), ["5: 1", "7: 2"]);
    assert_eq!(read(b"HTTP/1.1 200 OK\n\n{}\n{\"\xe9\":1}\n{}"), ["3: {}", "4: NotUtf8", "5: {}"]);
}

#[test]
fn json_above_sse_is_a_title() {
    for (title, line) in [
        ("{\"request\":{\"type\":\"x\"}}\n", 2),
        ("{\"thread_id\":\"t\"}\r\n\r\n", 3),
        ("Request:\n{\n  \"messages\": [\n    {}\n  ]\n}\n\nResponse:\n", 9),
        ("\u{feff}{}\n{}\nHTTP/1.1 200 OK\r\nid: 7\r\n\r\n", 6),
    ] {
        let file = format!("{title}data: 1\n\n");
        assert_eq!(read(&file), [format!("{line}: 1")]);
        assert_eq!(flags(&file), ["cr=false cut=false"]);
    }
    let event = r#"{"type":"A"}"#;
    assert_eq!(read(format!("{event}\ndata: 1\n")), [&format!("1: {event}"), "2: data: 1"]);
    assert_eq!(read(format!("{{}}\n{event}\ndata: 1\n")).len(), 3);
}

#[test]
fn a_first_event_may_be_larger_than_the_search_window() {
    let file = format!("The stream:\n{}\n", json!({"delta": "x".repeat(1 << 17)}));
    let (mut reader, mut lines) = (FileReader::new(file.as_bytes()), Vec::new());
    while reader.fill().unwrap() {
        while let Some(frame) = reader.next_frame().unwrap() {
            lines.push(frame.line);
        }
    }
    assert_eq!(lines, [1, 2]);
}

#[test]
fn a_first_event_or_harness_line_is_delivered_without_lookahead() {
    for line in ["{\"type\":\"A\"}\n", "{\"thread_id\":\"t\",\"occurred_at\":\"now\"}\n"] {
        let mut reader = FileReader::new(line.as_bytes().chain(io::repeat(b' ')));
        // The decoder returns the three bytes that it inspected for a byte-order mark separately.
        assert!((0..2).any(|_| reader.fill().unwrap() && reader.next_frame().unwrap().is_some()));
    }
}

#[test]
fn objects_that_share_a_line_are_frames_of_their_own() {
    let braces = r#"{"a":"\\frac{1}{2}"}"#;
    for between in ["", " ", "\t", "\u{feff}"] {
        let found = read(format!("{{}}\n{braces}{between}{{}}\n{braces}\n{{}}\n"));
        assert_eq!(
            found,
            ["1: {}", &format!("2: {braces}"), "2: {}", &format!("3: {braces}"), "4: {}"]
        );
    }
}

#[test]
fn a_broken_line_swallows_nothing() {
    let line = r#"{"type":"A","list":[{"a":"b\"c"},[1]],"more":{"d":null}}"#;
    let strays = ["Traceback (most recent call last):", "[INFO] ready", "[1, 2]", "}", "\"text"];
    for broken in (1..line.len()).map(|end| &line[..end]).chain(strays) {
        for lines in [[broken, line, line, line], [line, broken, broken, line]] {
            if lines[1] == "{" || lines[1] == "}" {
                continue;
            }
            let expected: Vec<_> = (1..).zip(lines).map(|(n, l)| format!("{n}: {l}")).collect();
            assert_eq!(read(lines.join("\n")), expected);
        }
    }
}

#[test]
fn a_broken_pretty_object_is_one_frame() {
    let unclosed = "{\n  \"a\": {\n    \"b\": 1\n}";
    let torn = "{\n  \"a\": \"one\ntwo\"\n}";
    for broken in [unclosed, torn] {
        assert_eq!(
            read(format!("{broken}\n{{\n}}\n")),
            [format!("1: {broken}"), "5: {\n}".to_owned()]
        );
    }
}

#[test]
fn every_element_of_an_array_is_a_frame() {
    assert_eq!(
        read(r#"[{}, 5, "a,]", [{}], null]"#),
        ["1: {}", "1: 5", "1: \"a,]\"", "1: [{}]", "1: null"]
    );
    assert_eq!(read("[ ]"), [""; 0]);
    assert_eq!(read("{}\n[{}]\n"), ["1: {}", "2: [{}]"]);
}

#[test]
fn only_the_producers_line_endings_are_flagged() {
    let (flagged, clean) = (["cr=true cut=false"], ["cr=false cut=false"]);
    assert_eq!(flags("data: {}\r\n\r\n"), flagged);
    assert_eq!(flags(utf16("data: {}\r\n\r\n", u16::to_le_bytes)), clean);
    assert_eq!(flags("HTTP/1.1 200 OK\r\n\r\ndata: {}\n\n"), clean);
    assert_eq!(flags("{}\r\n"), clean);
}

#[test]
fn only_truncated_json_and_unterminated_sse_are_flagged() {
    for whole in ["data: {}\n\n", "data: {}\n\n: ping", "{}", "{\"a\":\"b\n"] {
        assert_eq!(flags(whole), ["cr=false cut=false"], "{whole}");
    }
    for cut in ["data: {}", "data: {}\n", "data: {\"a\":", "{\"a\":\"b", "[{\"a\":{}"] {
        assert_eq!(flags(cut), ["cr=false cut=true"], "{cut}");
    }
}

#[test]
fn a_frame_over_the_limit_is_refused_and_passed_over() {
    let limits = Limits::DEFAULT.with_event_bytes(20);
    let large = format!("{{\"a\":\"{}\"}}", "x".repeat(40));
    for text in [format!("{{}}\n{large}\n{{}}\n"), format!("[{{}},\n{large},\n{{}}]")] {
        let found = read_with(text.as_bytes(), limits, |frame| frame.line.to_string());
        assert_eq!(found, ["1", "2: TooLarge { limit: 20 }", "3"]);
    }
}

#[test]
fn an_endless_frame_is_refused_before_its_end() {
    for start in ["{\"a\":\"", "{}\n{\"a\":\"", "[{\"a\":[", "data: "] {
        let endless = start.as_bytes().chain(io::repeat(b'1'));
        let mut reader = FileReader::new(endless).limits(Limits::DEFAULT.with_event_bytes(1 << 17));
        let refused = (0..10).any(|_| {
            reader.fill().unwrap();
            (0..3).any(|_| reader.next_frame().is_err())
        });
        assert!(refused, "{start}");
    }
    let mut reader = FileReader::new(io::repeat(b'x'));
    assert!((0..10).any(|_| reader.fill().is_err()));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let page = "\n<!DOCTYPE html>\n<TITLE>502 Bad\n Gateway</TITLE><style>p\n{ }</style>";
    let files: [&[u8]; 11] = [
        b"",
        b"\xef\xbb\xbf \r\n\n",
        b"\xff\xfe",
        b"HTTP/1.1 200 OK\r\n\r\n",
        page.as_bytes(),
        b"HTTP/1.1 401 Unauthorized\r\n\r\n{\"error\":\"who are you?\"}",
        b"\x1f\x8b\x08\x00\n{\"",
        b"{\0\"\0a\0",
        b"\0{\0\"\0a",
        b"  data: {}\n\n",
        b"Internal Server Error",
    ];
    insta::assert_snapshot!(files.map(|file| read(file).join(" | ")).join("\n"), @r#"
    the input is empty: it holds no events
    the input is empty: it holds no events
    the input is empty: it holds no events
    the input is empty: it holds no events
    this is an HTML page titled "502 Bad Gateway", not a stream of events; check the address and the credentials
    this is an HTTP response with status 401, not a stream of events; its body may say what the server wants
    this is neither SSE nor JSON: it is compressed; unpack it first
    this is neither SSE nor JSON: it is binary, or UTF-16 without a byte-order mark; save it as UTF-8 text
    this is neither SSE nor JSON: it is binary, or UTF-16 without a byte-order mark; save it as UTF-8 text
    this is neither SSE nor JSON: `data:` must stand at the very start of its line
    this is neither SSE nor JSON: no line begins with `data:` or `{`
    "#);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chunking_never_matters(text in "(\\{|\\}|\\[|\\]|\"|\\\\|,|:| |\n|\r|a|\u{feff}|\\{\\}\n){0,40}") {
        read(text);
    }
}

#[test]
fn malformed_input_over_the_limit_is_split_the_same_in_any_chunking() {
    let limits = Limits::DEFAULT.with_event_bytes(10);
    let read_limited = |text: &str| read_with(text.as_bytes(), limits, |frame| frame.data.into());
    let too_large = "2: TooLarge { limit: 10 }";
    let frames = read_limited("{}\n{\"a\":\"0123456789\"},\"b\":1}\n{}\n");
    assert_eq!(frames, ["{}", too_large, "\"b\":1}", "{}"]);
    assert_eq!(read_limited("{}\n```0123456789\n{}\n"), ["{}", too_large, "{}"]);
    assert_eq!(read_limited("{}\n{\"a\":[1234\n\n{}\n"), ["{}", too_large, "{}"]);
}
