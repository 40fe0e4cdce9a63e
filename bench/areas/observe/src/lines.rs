//! a13n lines to AG-UI lines, beside a13n's own observer in Python. Both count CPU time.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, process};

use agui_observer::{Framed, Line, Observer};
use cpu_time::ThreadTime;
use serde_json::Value;
use wire_core::Framing;

const ROUNDS: usize = 8;

fn convert(source: &str, out: &mut Vec<u8>) {
    let mut observer = Observer::new().send_hidden_events();
    out.clear();
    for line in source.split_terminator('\n') {
        observer.observe_into(&Line(line), &mut Framed::new(Framing::JsonLines, out)).unwrap();
    }
}

pub fn run() {
    let shared = env::var("WIRE_SHARED").expect("run this with bench/run");
    let path = format!("{shared}/recordings/a13n/long-run.source.jsonl");
    let source = fs::read_to_string(&path).unwrap();
    let their_output = env::temp_dir().join(format!("wire-bench-observe-{}", process::id()));
    let mut python = Command::new("python")
        .args(["-B", "-m", "bench.areas.observe.reference", &path])
        .arg(&their_output)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("Python starts");
    let mut requests = python.stdin.take().unwrap();
    let mut replies = BufReader::new(python.stdout.take().unwrap()).lines();

    let (mut ours, mut theirs, mut out) = (f64::MAX, f64::MAX, Vec::new());
    for _ in 0..ROUNDS {
        writeln!(requests).unwrap();
        theirs = theirs.min(replies.next().expect("the peer answers").unwrap().parse().unwrap());
        for _ in 0..ROUNDS {
            let started = ThreadTime::now();
            convert(&source, &mut out);
            ours = ours.min(started.elapsed().as_secs_f64());
        }
    }
    drop(requests);
    python.wait().unwrap();
    compare(str::from_utf8(&out).unwrap(), &their_output);

    timing::report("a13n lines to AG-UI lines", theirs / ours, 40.0);
    let items = source.split_terminator('\n').count() as f64;
    for (name, seconds) in [("wire", ours), ("a13n-stream-protocol", theirs)] {
        println!("    {name:<32} {:>14.0} items/s", items / seconds);
    }
}

fn compare(ours: &str, theirs: &Path) {
    let events = |text: &str| -> Vec<Value> {
        text.split_terminator('\n').map(|line| line.parse().unwrap()).collect()
    };
    assert!(events(ours) == events(&fs::read_to_string(theirs).unwrap()), "the outputs differ");
    fs::remove_file(theirs).unwrap();
}
