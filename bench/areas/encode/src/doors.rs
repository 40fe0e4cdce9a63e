//! The interfaces and inputs that the speed table leaves out.

use std::hint::black_box;
use std::time::Instant;

use serde_json::Value;
use timing::Race;
use timing::text::{self, Rng};
use wire_core::{AsSerde, Decoded, Encoder, FrameReader, Framing, Json};

use crate::each;
use crate::rows::{Envelope, TextDelta, json_value, tokens};

const CJK: &str = "潮汐は月の引力によって起こる。";
const ESCAPES: &str = "\"a\":\t\"C:\\\\b\"\r\n";

fn envelope(data: &TextDelta) -> Envelope<&TextDelta> {
    Envelope { version: 1, kind: "TextDelta", data }
}

fn read_each<'a, T>(lines: &'a [String], read: impl Fn(&'a str) -> T) -> impl FnMut() {
    move || lines.iter().for_each(|line| drop(black_box(read(line))))
}

fn encoded(events: &[TextDelta]) -> Vec<String> {
    events.iter().map(|event| wire_core::to_string(event).unwrap()).collect()
}

/// As Python writes JSON by default.
fn in_ascii(line: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    line.encode_utf16().map(escaped).collect()
}

/// Lines of up to `words` words, each made by `line`, until there are 2 to 20 KB.
fn lines_of_words(rng: &mut Rng, words: usize, line: impl Fn(String) -> String) -> String {
    let (size, mut text) = (rng.usize(2_000..20_000), String::new());
    while text.len() < size {
        text +=
            &line((0..rng.usize(1..words)).map(|_| text::word(rng)).collect::<Vec<_>>().join(" "));
    }
    text
}

fn race_decoding(title: &str, lines: &[String]) {
    #[derive(serde::Deserialize)]
    #[allow(dead_code)]
    struct Owned<'a> {
        version: u32,
        r#type: &'a str,
        data: TextDelta,
    }
    for line in lines {
        let expected = serde_json::from_str::<Owned>(line).unwrap().data.delta;
        assert!(
            matches!(wire_core::decode::<TextDelta>(line), Ok(Decoded::Event(event)) if event.delta == expected)
        );
    }
    Race::new(
        title,
        lines.len(),
        read_each(lines, |line| wire_core::decode::<TextDelta>(line).unwrap()),
    )
    .peer("serde_json", read_each(lines, |line| serde_json::from_str::<Owned>(line).unwrap()))
    .peer("sonic-rs", read_each(lines, |line| sonic_rs::from_str::<Owned>(line).unwrap()))
    .run(1.0);
}

pub fn beside_serde() {
    let tokens = tokens();
    let through_serde =
        |event: &TextDelta, out: &mut Vec<u8>| serde_json::to_writer(out, &AsSerde(event)).unwrap();
    Race::new("A token through the serde adapter", tokens.len(), each(&tokens, through_serde))
        .peer(
            "serde's derive",
            each(&tokens, |event, out| serde_json::to_writer(out, &envelope(event)).unwrap()),
        )
        .run(0.9);
    Race::new(
        "A token to a new String",
        tokens.len(),
        each(&tokens, |event, _| drop(black_box(wire_core::to_string(event)))),
    )
    .peer(
        "serde_json",
        each(&tokens, |event, _| drop(black_box(serde_json::to_string(&envelope(event))))),
    )
    .run(1.0);
    race_decoding("Decode a token envelope", &encoded(&tokens));

    type Text = fn(&mut Rng) -> String;
    let texts: [(&str, Text); 5] = [
        ("CJK", |rng| CJK.repeat(rng.usize(100..200))),
        ("escape-heavy", |rng| ESCAPES.repeat(rng.usize(100..200))),
        ("source", |rng| text::source_code(rng, 10_000)),
        ("prose", |rng| lines_of_words(rng, 150, |words| words + ".\n\n")),
        ("coloured terminal", |rng| {
            lines_of_words(rng, 20, |words| format!("\x1b[32mok\x1b[0m {words}\n"))
        }),
    ];
    for (name, text) in texts {
        let rng = &mut Rng::with_seed(7);
        let events: Vec<_> = (0..300).map(|_| TextDelta { index: 0, delta: text(rng) }).collect();
        let title = format!("Encode {name} text");
        Race::new(
            &title,
            events.len(),
            each(&events, |event, out| wire_core::encode(event, out).unwrap()),
        )
        .peer(
            "serde_json",
            each(&events, |event, out| serde_json::to_writer(out, &envelope(event)).unwrap()),
        )
        .peer(
            "sonic-rs",
            each(&events, |event, out| sonic_rs::to_writer(out, &envelope(event)).unwrap()),
        )
        .run(1.0);
        race_decoding(&format!("Decode {name} text"), &encoded(&events));
        if name == "CJK" {
            let lines: Vec<_> = encoded(&events).iter().map(|line| in_ascii(line)).collect();
            race_decoding("Decode CJK text written as \\u escapes", &lines);
        }
    }

    let rng = &mut Rng::with_seed(6);
    let lines: Vec<_> = (0..1000).map(|_| json_value(rng).to_string()).collect();
    Race::new(
        "Decode a nested Value",
        lines.len(),
        read_each(&lines, |line| wire_core::decode_value::<Value>(line).unwrap()),
    )
    .peer("serde_json", read_each(&lines, |line| serde_json::from_str::<Value>(line).unwrap()))
    .run(1.0);
    Race::new(
        "Check and keep JSON as text",
        lines.len(),
        read_each(&lines, |line| Json::parse(line).unwrap()),
    )
    .peer(
        "serde_json",
        read_each(&lines, |line| {
            serde_json::from_str::<&serde_json::value::RawValue>(line).unwrap()
        }),
    )
    .run(1.0);
}

/// One large event, written, framed in 1,500-byte packets, and read back.
pub fn scaling() {
    println!("One large event: encode as SSE, reframe from packets, decode");
    for megabytes in [2, 20] {
        let unit = [CJK, ESCAPES].concat();
        let event = TextDelta { index: 0, delta: unit.repeat(megabytes * 1_000_000 / unit.len()) };
        let round = || {
            let (mut out, mut reader) = (Vec::new(), FrameReader::new(Framing::Sse));
            Encoder::new().encode_framed(&event, Framing::Sse, &mut out).unwrap();
            for packet in out.chunks(1500) {
                reader.push(packet);
                if let Some(frame) = reader.next_frame().unwrap() {
                    black_box(wire_core::decode::<TextDelta>(frame.data).unwrap());
                }
            }
        };
        let time = (0..5).map(|_| (Instant::now(), round()).0.elapsed()).min().unwrap();
        let peak = allocation_counter::measure(round).bytes_max as f64 / 1e6;
        println!("    {megabytes:>3} MB {time:>10.1?} {peak:>8.1} MB reserved at the peak");
    }
}
