//! Needs the recordings in `WIRE_SHARED`; `.ci/checks/observer-official-client.sh` runs it.

#[path = "it/observer/arbitrary.rs"]
mod arbitrary;

use std::path::PathBuf;
use std::{env, fs};

use agui_observer::{Framed, Line, Observer, axio, consumer};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use wire_core::{Decoded, Framing, PublicError};

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} must name a folder")).into()
}

/// The names and texts of a harness's recordings.
fn recordings(harness: &str, suffix: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder("WIRE_SHARED").join("recordings").join(harness)).unwrap();
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let name = path.file_name()?.to_str()?.strip_suffix(suffix)?.to_owned();
        Some((name, fs::read_to_string(path).unwrap()))
    };
    entries.filter_map(read).collect()
}

#[test]
fn every_axio_line_encodes_to_the_same_bytes() {
    let recordings = recordings("axio", ".jsonl");
    assert!(recordings.len() >= 17);
    for line in recordings.iter().flat_map(|(_, text)| text.split_terminator('\n')) {
        let Decoded::Event(event) = wire_core::decode::<axio::Event<'_>>(line).unwrap() else {
            panic!("unknown type in {line}");
        };
        assert_eq!(wire_core::to_string(&event).unwrap(), line);
    }
}

#[test]
fn every_run_passes_the_verifier() {
    let runs = [recordings("axio", ".jsonl"), recordings("a13n", ".source.jsonl")].concat();
    assert!(runs.len() >= 17 + 47);
    for (name, text) in runs {
        let (mut observer, mut events) = (Observer::new(), Vec::new());
        let mut lines = text.split_terminator('\n');
        let refused = lines.any(|line| observer.observe_into(&Line(line), &mut events).is_err());
        assert_eq!(refused, name.starts_with("error-") || name == "all-events", "{name}");
        observer.fail(PublicError::MASKED, &mut events).unwrap();
        consumer::verify(&events).unwrap_or_else(|fault| panic!("{name}: {fault}"));
    }
}

/// The check gives these to the official client next.
#[test]
fn arbitrary_runs_are_written_to_wire_streams() {
    let mut runner = arbitrary::runner(1);
    for seed in 0..=u8::MAX {
        let (mut observer, mut sse) = (arbitrary::observer(seed), Vec::new());
        let mut sink = Framed::new(Framing::Sse, &mut sse);
        for source in arbitrary::events().new_tree(&mut runner).unwrap().current() {
            // A refusal is one of the cases.
            let _ = observer.observe_into(&source, &mut sink);
        }
        observer.cancel(&mut sink).unwrap();
        assert!(observer.has_ended());
        fs::write(folder("WIRE_STREAMS").join(format!("{seed}.sse")), sse).unwrap();
    }
}
