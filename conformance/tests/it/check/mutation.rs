//! Seeded damage to conforming streams: nothing panics, and checker and consumer agree.

use agui_observer::consumer::{Consumer, Outcome};
use fastrand::Rng;
use serde_json::{Value, json};
use wire_conformance::{Checker, Report};

use super::generator;

fn sse(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect()
}

/// Whatever a consumer refuses, the checker reports, and no later.
fn judge(bytes: &[u8], seed: u64) -> Report {
    let (mut checker, mut consumer) = (Checker::new(), Consumer::new());
    for piece in bytes.chunks(Rng::with_seed(seed).usize(1..500)) {
        checker.push(piece);
        let _ = consumer.push(piece, |_, _| {});
    }
    let report = checker.finish();
    let mut errors = report.findings().iter().filter(|it| it.severity.name() == "error");
    match consumer.finish(|_, _| {}) {
        Outcome::Rejected(fault) => {
            assert!(errors.any(|it| it.at <= Some(fault.at)), "seed {seed}: {fault}\n{report}");
        }
        Outcome::Truncated => assert!(!report.valid(), "seed {seed}"),
        _ => {}
    }
    report
}

#[test]
fn a_conforming_stream_earns_no_error() {
    for seed in 0..200 {
        let report = judge(&sse(&generator::stream(seed)), seed);
        assert!(report.valid(), "seed {seed}: {report}");
    }
}

#[test]
fn damaged_bytes() {
    const SCRAPS: &[&[u8]] = &[
        b"\n", b"\r", b"\"", b"\\", b"\\ud83c", b"\\udf0a", b"\xff", b"\xe6", b"[", b"}", b"1e999",
        b"\0",
    ];
    let invalid = (0..600).filter(|&seed| {
        let (mut bytes, mut rng) = (sse(&generator::stream(seed % 40)), Rng::with_seed(seed));
        for _ in 0..rng.usize(1..6) {
            let start = rng.usize(..bytes.len());
            let end = bytes.len().min(start + rng.choice([0, 0, 1, 30]).unwrap());
            bytes.splice(start..end, rng.choice(SCRAPS).unwrap().iter().copied());
        }
        !judge(&bytes, seed).valid()
    });
    assert!(invalid.count() > 500);
}

#[test]
fn damaged_events() {
    let scraps =
        [json!(null), json!(-1), json!("id2"), json!("id3"), json!([{}]), json!({}), json!("")];
    let invalid = (0..900).filter(|&seed| {
        let (mut events, mut rng) = (generator::stream(seed % 60), Rng::with_seed(seed));
        for _ in 0..rng.usize(1..4).min(events.len() - 1) {
            let (at, other) = (rng.usize(..events.len()), rng.usize(..events.len()));
            let keys = events[at].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
            let key = rng.choice(keys).unwrap();
            match rng.u8(..6) {
                0 => drop(events.remove(at)),
                1 => events.insert(at, events[other].clone()),
                2 => events.swap(at, other),
                3 => events[at]["type"] = events[other]["type"].clone(),
                4 => events[at]["subagentRunId"] = events[other]["subagentRunId"].clone(),
                _ => events[at][key] = rng.choice(&scraps).unwrap().clone(),
            }
        }
        !judge(&sse(&events), seed).valid()
    });
    assert!(invalid.count() > 600);
}

#[test]
fn one_lost_or_doubled_event_earns_at_most_one_error() {
    for seed in 0..600 {
        let (mut events, mut rng) = (generator::stream(seed % 60), Rng::with_seed(seed));
        let at = rng.usize(..events.len());
        let event = events.remove(at);
        if rng.bool() {
            events.splice(at..at, [event.clone(), event.clone()]);
        }
        let report = judge(&sse(&events), seed);
        let errors = report.findings().iter().filter(|it| it.severity.name() == "error");
        assert!(errors.count() <= 1, "seed {seed}, event {}: {event}\n{report}", at + 1);
    }
}
