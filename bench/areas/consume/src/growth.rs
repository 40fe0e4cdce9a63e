//! Each shape of stream through the library and the commands, at two sizes.

use std::fs::File;
use std::io::{BufRead, BufReader};

use agui_observer::consumer::Consumer;
use bench_cli::{Files, wire};
use wire_conformance::Checker;

use crate::READ;
use crate::streams::{Run, SHAPES};

/// A way into the library, which this program takes when it is called with that name and a file.
type Door = (&'static str, fn(&str));

pub const DOORS: [Door; 3] = [
    ("Consumer", |file| consume(file, READ)),
    ("Checker", check),
    ("bytewise", |file| consume(file, 1)),
];

pub fn report(filter: &str) {
    let this = std::env::current_exe().unwrap().into_os_string();
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(filter)) {
        let files = Files::new(shape.size, shape.name, |size| Run::new(shape.write, size).sse());
        for &door in shape.doors {
            let is_library = DOORS.iter().any(|(name, _)| *name == door);
            files.report(&if is_library { this.clone() } else { wire() }, door, shape.status);
        }
    }
}

fn read(file: &str, piece: usize, mut push: impl FnMut(&[u8])) {
    let mut file = BufReader::with_capacity(READ, File::open(file).unwrap());
    while let bytes @ [_, ..] = file.fill_buf().unwrap() {
        bytes.chunks(piece).for_each(&mut push);
        let length = bytes.len();
        file.consume(length);
    }
}

fn consume(file: &str, piece: usize) {
    let mut consumer = Consumer::new();
    read(file, piece, |bytes| consumer.push(bytes, |_, _| {}).unwrap());
    assert_eq!(consumer.finish(|_, _| {}).name(), "success");
    assert!(consumer.state().is_object());
}

fn check(file: &str) {
    let mut checker = Checker::new();
    read(file, READ, |bytes| checker.push(bytes));
    let report = checker.finish();
    assert!(report.valid(), "{report}");
}
