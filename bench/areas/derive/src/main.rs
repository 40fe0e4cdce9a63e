//! What the derive costs a user in compile time, beside serde's, for 200 event types.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use timing::text::Rng;

const EVENTS: usize = 200;
const ROUNDS: usize = 3;
const TYPES: &[&str] = &[
    "String",
    "String",
    "u64",
    "u32",
    "bool",
    "f64",
    "Option<String>",
    "Vec<String>",
    "Stop",
    "Option<Usage>",
    "serde_json::Value",
    "std::collections::BTreeMap<String, u32>",
];
const VALUES: [&str; 2] = [
    "pub enum Stop { EndTurn, MaxTokens, Tool(String) }",
    "pub struct Usage { pub input: u64, pub output: u64 }",
];

struct Library {
    name: &'static str,
    dependencies: &'static str,
    /// The attributes of a value, an event and the union, and a program that uses the union.
    writing: [&'static str; 4],
    reading: [&'static str; 4],
}

const WIRE: Library = Library {
    name: "wire",
    dependencies: concat!("wire-core.path = '", env!("CARGO_MANIFEST_DIR"), "/../../../wire-core'"),
    writing: [
        "#[derive(wire_core::WireValue)]",
        "#[derive(wire_core::WireEvent)]",
        "#[derive(wire_core::WireEvent)]",
        "pub fn write(event: &Event) -> Option<String> { wire_core::to_string(event).ok() }",
    ],
    reading: [
        "#[wire(decode)]",
        "#[wire(decode)]",
        "#[wire(decode)]",
        "pub fn read(text: &str) -> Option<wire_core::Decoded<Event>> { wire_core::decode(text).ok() }",
    ],
};

const SERDE: Library = Library {
    name: "serde",
    dependencies: "serde = { version = '1', features = ['derive'] }",
    writing: [
        "#[derive(serde::Serialize)]",
        "#[derive(serde::Serialize)]",
        "#[derive(serde::Serialize)] #[serde(tag = \"type\", content = \"data\")]",
        "pub fn write(event: &Event) -> Option<String> { serde_json::to_string(event).ok() }",
    ],
    reading: [
        "#[derive(serde::Deserialize)]",
        "#[derive(serde::Deserialize)]",
        "#[derive(serde::Deserialize)]",
        "pub fn read(text: &str) -> Option<Event> { serde_json::from_str(text).ok() }",
    ],
};

fn source(library: &Library, reads: bool) -> String {
    let [value, event, union, program] = [0, 1, 2, 3].map(|part| {
        format!("{} {}", library.writing[part], if reads { library.reading[part] } else { "" })
    });
    let (rng, mut structs, mut variants) = (&mut Rng::with_seed(1), String::new(), String::new());
    structs.extend(VALUES.map(|definition| format!("{value}\n{definition}\n")));
    for index in 0..EVENTS {
        structs += &format!("/// An event.\n{event}\npub struct Event{index} {{\n");
        for field in 0..rng.usize(2..7) {
            structs += &format!(
                "    /// A field.\n    pub field_{field}: {},\n",
                TYPES[rng.usize(..TYPES.len())]
            );
        }
        structs += "}\n";
        variants += &format!("    Event{index}(Event{index}),\n");
    }
    format!("{structs}{union}\npub enum Event {{\n{variants}}}\n{program}\n")
}

fn project(library: &Library) -> PathBuf {
    let bench = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = bench.join("target/derive").join(library.name);
    let package = "[workspace]\n[package]\nname = 'events'\nedition = '2024'\n[dependencies]\nserde_json = '1'";
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), format!("{package}\n{}\n", library.dependencies)).unwrap();
    fs::copy(bench.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    folder
}

/// Compiles the user's crate anew. Its dependencies are built in the first round, which cannot win.
fn compile(folder: &Path, source: &str, command: &str) -> Duration {
    fs::write(folder.join("src/lib.rs"), source).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(command.split(' ')).arg("-q").current_dir(folder);
    cargo.envs([
        ("CARGO_INCREMENTAL", "0"),
        ("RUSTC_WRAPPER", ""),
        ("CARGO_TARGET_DIR", "../target"),
    ]);
    let start = Instant::now();
    assert!(cargo.status().unwrap().success());
    start.elapsed()
}

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let libraries = [WIRE, SERDE].map(|library| (project(&library), library));
    for (what, reads) in [("written", false), ("written and read", true)] {
        for command in ["check", "build", "build --release"]
            .into_iter()
            .filter(|command| command.contains(&filter))
        {
            let mut best = [Duration::MAX; 2];
            for _ in 0..ROUNDS {
                for ((folder, library), best) in libraries.iter().zip(&mut best) {
                    *best = compile(folder, &source(library, reads), command).min(*best);
                }
            }
            let [wire, serde] = best;
            timing::report(
                &format!("{EVENTS} events {what}, cargo {command}"),
                serde.div_duration_f64(wire),
                1.0,
            );
            println!("    wire {wire:.2?}, serde {serde:.2?}");
        }
    }
}
