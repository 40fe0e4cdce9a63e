//! Serving over loopback, beside the `ag-ui` crate. Only the server's CPU time and memory count.
//!
//! Usage: `serve [burst|paced|idle|doors]`; with no word, all of them.

mod client;
mod process;
mod script;
mod servers;

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::client::{AGUI, Door};
use crate::process::Server;
use crate::script::Script;

const ROUNDS: usize = 5;
const IDLE_STREAMS: usize = 2000;

fn main() {
    rlimit::increase_nofile_limit(2 * IDLE_STREAMS as u64).unwrap();
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, name] if mode == "server" => servers::serve(name),
        parts => measure(|part| parts.is_empty() || parts.iter().any(|name| name == part)),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure(wanted: impl Fn(&str) -> bool) {
    if wanted("burst") {
        let burst = |tokens| Script { tokens, ..Script::default() };
        race("Serve a burst, 1 stream", &["wire", "ag-ui"], 1, burst(400_000), 3.0).await;
        race("Serve a burst, 200 streams", &["wire", "ag-ui"], 200, burst(2000), 3.0).await;
    }
    if wanted("paced") {
        let paced = Script { tokens: 100, pause_ms: 20, ..Script::default() };
        let names = ["wire", "ag-ui", "bare axum", "bare axum on Wire's listener"];
        race("Serve 200 streams at 50 tokens/s", &names, 200, paced, 1.3).await;
    }
    if wanted("idle") {
        let (wire, peer) = (idle_kib("wire").await, idle_kib("ag-ui").await);
        timing::report("Memory per idle stream, 2,000 open", peer / wire, 1.0);
        println!("    {:<32} {wire:>14.1} KiB\n    {:<32} {peer:>14.1} KiB", "wire", "ag-ui");
    }
    if wanted("doors") {
        doors().await;
    }
}

/// The first two contestants are Wire and its peer.
async fn race(title: &str, names: &[&str], streams: usize, script: Script, target: f64) {
    let servers: Vec<_> = names.iter().map(|name| Server::start(name)).collect();
    let mut best = vec![f64::MAX; names.len()];
    for round in 0..ROUNDS {
        for (server, best) in servers.iter().zip(&mut best) {
            *best = best.min(load(server, AGUI, streams, script, round == 0).await.0);
        }
    }
    timing::report(title, best[1] / best[0], target);
    for (name, seconds) in names.iter().zip(best) {
        let rate = (streams * script.tokens) as f64 / seconds / 1e3;
        println!("    {name:<32} {rate:>14.1} k events per CPU second");
    }
}

/// Runs the streams side by side. Returns the server's CPU seconds and the seconds that passed.
async fn load(
    server: &Server,
    door: Door,
    streams: usize,
    script: Script,
    verify: bool,
) -> (f64, f64) {
    let scripts = (0..streams).map(|stream| Script { stream, ..script });
    let (cpu, started) = (server.cpu_seconds(), Instant::now());
    let runs =
        scripts.clone().map(|script| tokio::spawn(client::run(server.address, door, script)));
    let received = join_all(runs).await;
    let passed = started.elapsed().as_secs_f64();
    // A thread's time is added up when it goes to sleep.
    tokio::time::sleep(Duration::from_millis(10)).await;
    let cpu = server.cpu_seconds() - cpu;
    for (received, script) in received.into_iter().map(Result::unwrap).zip(scripts) {
        assert!(received.len() > script.tokens * 40 + script.result_bytes, "a run was cut short");
        if verify {
            client::verify(&received, door, script);
        }
    }
    (cpu, passed)
}

async fn idle_kib(name: &str) -> f64 {
    let server = Server::start(name);
    let script = |stream| Script { tokens: 1, hangs: true, stream, ..Script::default() };
    let mut open = vec![client::open(server.address, script(0)).await];
    let before = server.kib("RssAnon");
    for stream in 1..=IDLE_STREAMS {
        open.push(client::open(server.address, script(stream)).await);
    }
    (server.kib("RssAnon") - before) / IDLE_STREAMS as f64
}

/// Wire alone: each transport on several inputs, at the usual size and ten times that.
async fn doors() {
    let doors = [
        ("AG-UI, SSE", AGUI),
        ("envelopes, SSE", Door::Http { path: "/events", accept: "text/event-stream" }),
        ("envelopes, JSON Lines", Door::Http { path: "/events", accept: "application/jsonl" }),
        ("AG-UI, WebSocket", Door::Socket { protocol: "agui" }),
        ("envelopes, WebSocket", Door::Socket { protocol: "events" }),
    ];
    let inputs = [
        ("10,000 tokens", 1, Script { tokens: 10_000, ..Script::default() }),
        (
            "10,000 CJK and escapes",
            1,
            Script { tokens: 10_000, awkward: true, ..Script::default() },
        ),
        ("a 2 MB tool result", 1, Script { result_bytes: 2_000_000, ..Script::default() }),
        ("100 turns of 10 tokens", 100, Script { tokens: 10, ..Script::default() }),
    ];
    println!(
        "Each transport: server CPU ms, elapsed ms, peak MiB; at the size named, then at ten times"
    );
    for (name, door) in doors {
        for (input, turns, script) in inputs {
            print!("    {name:<22} {input:<24}");
            for scale in [1, 10] {
                let (tokens, result_bytes) = (script.tokens * scale, script.result_bytes * scale);
                let (turns, script) = match turns {
                    1 => (1, Script { tokens, result_bytes, ..script }),
                    _ => (turns * scale, script),
                };
                let server = Server::start("wire");
                let (mut cpu, mut passed) = load(&server, door, turns, script, true).await;
                let peak = server.kib("VmHWM") / 1024.0;
                for _ in 0..2 {
                    let again = load(&server, door, turns, script, false).await;
                    (cpu, passed) = (cpu.min(again.0), passed.min(again.1));
                }
                print!(" |{:>7.1}{:>7.1}{peak:>7.1}", cpu * 1e3, passed * 1e3);
            }
            println!();
        }
    }
}
