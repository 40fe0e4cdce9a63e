use agui_observer::consumer::{Fault, Level, Verifier};
use agui_observer::model::Event;
use agui_observer::{Line, Observer, Source};
use proptest::prelude::*;
use proptest::sample::Index;

use super::arbitrary::{self, runner};
use super::{fixture, lines};

/// Observes what can be observed, checking that a refusal changes nothing.
fn feed<'a, S: Source>(
    observer: &mut Observer,
    sources: &'a [S],
    events: &mut Vec<Event<'static>>,
) -> Vec<&'a S> {
    let accept = |source: &&S| {
        let (before, count) = (observer.clone(), events.len());
        let accepted = observer.observe_into(source, events).is_ok();
        if !accepted {
            assert_eq!((events.len(), observer.event_count()), (count, before.event_count()));
            assert_eq!(observer.export(), before.export());
        }
        accepted
    };
    sources.iter().filter(accept).collect()
}

fn finish<S: Source>(mut observer: Observer, rest: &[S]) -> Vec<Event<'static>> {
    let mut events = Vec::new();
    feed(&mut observer, rest, &mut events);
    observer.cancel(&mut events).unwrap();
    events
}

/// The output is valid, and cutting the run anywhere changes nothing.
fn check<S: Source>(fresh: &Observer, sources: &[S], cut: Index) {
    let (head, tail) = sources.split_at(cut.index(sources.len() + 1));
    let (mut uncut, mut events) = (fresh.clone(), Vec::new());
    let history = feed(&mut uncut, head, &mut events);
    assert_eq!(uncut.snapshot(..).unwrap(), events);

    let restored = fresh.clone().restore(&uncut.export()).unwrap();
    let mut resumed = fresh.clone();
    resumed.resume(history).unwrap();
    assert_eq!(resumed.snapshot(..).unwrap(), events);

    let rest = finish(uncut, tail);
    assert_eq!(finish(restored, tail), rest);
    assert_eq!(finish(resumed, tail), rest);

    events.extend(rest);
    let (mut verifier, mut faults) =
        (Verifier::new().answering(&arbitrary::input()), Vec::<Fault>::new());
    events.iter().for_each(|event| verifier.push_event(event, &mut faults));
    verifier.finish(&mut faults);
    if let Some(fault) = faults.iter().find(|fault| fault.level > Level::Warning) {
        panic!("{fault}\n{}", lines(&events));
    }
}

pub fn cases(usual: u32) -> u32 {
    std::env::var("PROPTEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

#[test]
fn arbitrary_items() {
    let inputs = (arbitrary::events(), any::<u8>(), any::<Index>());
    let result = runner(cases(300)).run(&inputs, |(sources, seed, cut)| {
        check(&arbitrary::observer(seed), &sources, cut);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The lines of some recordings, with any of them missing, repeated or out of order.
fn check_disordered(recordings: &[&str]) {
    let texts: Vec<_> = recordings.iter().map(|name| fixture(&format!("{name}.jsonl"))).collect();
    let moves = prop::collection::vec((any::<Index>(), any::<Index>(), 0..3u8), 0..12);
    let inputs = (any::<Index>(), moves, any::<u8>(), any::<Index>());
    let result = runner(cases(60)).run(&inputs, |(recording, moves, seed, cut)| {
        let mut sources: Vec<_> = recording.get(&texts).split_terminator('\n').map(Line).collect();
        for (from, to, how) in moves {
            let (from, to) = (from.index(sources.len()), to.index(sources.len()));
            match how {
                0 if sources.len() > 1 => drop(sources.remove(from)),
                1 => sources.insert(to, sources[from]),
                _ => sources.swap(from, to),
            }
        }
        check(&arbitrary::observer(seed), &sources, cut);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn disordered_axio_lines() {
    check_disordered(&[
        "axio/all-events",
        "axio/reasoning",
        "axio/tool-failed",
        "axio/image-output",
    ]);
}

#[test]
fn disordered_a13n_lines() {
    check_disordered(&[
        "a13n/child-parallel",
        "a13n/no-start",
        "a13n/parts-interleaved",
        "a13n/rare-items",
        "a13n/suspended-approval",
    ]);
}
