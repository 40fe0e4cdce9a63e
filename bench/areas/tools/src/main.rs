//! Start-up, `wire compat`, `wire suite`, the reports of `wire check`, and that against a URL.

mod schemas;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::{Shutdown, TcpListener};
use std::thread;

use bench_cli::{command_line, measure, report_growth, saved, wire};
use serde_json::{Value, json};

const STARTED: &str =
    r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}"#;
const FINISHED: &str = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;

fn main() {
    single_runs();
    compat();
    suite();
    reports();
    url();
}

fn single_runs() {
    println!("Start to end");
    let wire = wire();
    let suite = format!("suite -- {} adapter", wire.display());
    for words in
        ["--version", "explain", "explain STRM-2", "completions zsh", "suite --list", &suite]
    {
        let (ms, mib) = measure(&command_line(&wire, words, []), 0, 10);
        println!(
            "    {:<16} {ms:>7.1} ms {mib:>6.1} MiB",
            words.split(" -- ").next().unwrap_or(words)
        );
    }
}

fn compat() {
    for (name, status, make) in schemas::SHAPES {
        println!("200 {name}");
        let files = [200, 2000].map(|size| {
            [false, true].map(|changed| saved(format!("{:#}", make(size, changed)).as_bytes()))
        });
        let lines = files.each_ref().map(|pair| {
            command_line(&wire(), "compat", pair.each_ref().map(|file| file.path().as_os_str()))
        });
        report_growth("compat", &lines, status);
    }
}

fn suite() {
    println!("1000 cases, each a known failure");
    let files = [1000, 10_000].map(|size| {
        let case = |at| {
            json!({"name": format!("case-{at}"), "rule": "LIFE-1", "level": "required", "point": "It opens.",
                "stream": [FINISHED], "expect": {"status": "ok"}})
        };
        let corpus = json!({"format": 1, "operation": "check", "cases": (0..size).map(case).collect::<Value>()});
        let corpus = saved(corpus.to_string().as_bytes());
        let folder = corpus.path().file_stem().expect("it has a name").display();
        let known: String = (0..size).map(|at| format!("{folder}/case-{at}: on purpose\n")).collect();
        (corpus, saved(known.as_bytes()))
    });
    let wire = wire();
    for format in ["text", "json", "junit", "markdown"] {
        let lines = files.each_ref().map(|(corpus, known)| {
            let [corpus, known] = [corpus, known].map(|file| file.path().as_os_str());
            let rest = [
                corpus,
                "--known-failures".as_ref(),
                known,
                "--".as_ref(),
                &wire,
                "adapter".as_ref(),
            ];
            command_line(&wire, &format!("suite --format {format} --corpus"), rest)
        });
        report_growth(format, &lines, 0);
    }
}

fn reports() {
    println!("10000 findings of `wire check`, in many groups");
    let files = [10_000, 100_000].map(|size| {
        let fault = |at: usize| {
            let letters: String =
                at.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
            match at % 3 {
                0 => json!({"type": "TEXT_MESSAGE_END", "messageId": letters}),
                1 => json!({"type": "RAW", "event": 1, letters: 1}),
                _ => json!({"type": "TOOL_CALL_ARGS", "tool_call_id": letters, "delta": ""}),
            }
        };
        saved(&sse((0..size).map(fault)))
    });
    for format in ["text", "json", "junit", "sarif"] {
        let words = format!("check --format {format}");
        let lines =
            files.each_ref().map(|file| command_line(&wire(), &words, [file.path().as_os_str()]));
        report_growth(format, &lines, 1);
    }
}

fn url() {
    println!("100000 tokens from a URL on loopback");
    let input = saved(br#"{"threadId":"t","runId":"r","messages":[]}"#);
    let token =
        |at| json!({"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": format!(" word{at}")});
    let lines = [100_000, 1_000_000].map(|size| {
        let words = format!("check {} --no-probes --input", serve(sse((0..size).map(token))));
        command_line(&wire(), &words, [OsStr::new(input.path())])
    });
    report_growth("check", &lines, 0);
}

fn sse(events: impl Iterator<Item = Value>) -> Vec<u8> {
    let events: String = events.map(|event| format!("data: {event}\n\n")).collect();
    format!("data: {STARTED}\n\n{events}data: {FINISHED}\n\n").into()
}

/// Answers every request with `body` until the program ends, and gives the URL.
fn serve(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
    let url = format!("http://{}/", listener.local_addr().expect("it is bound"));
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut socket, _) = listener.accept()?;
            socket.peek(&mut [0])?;
            socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
            socket.write_all(&body)?;
            socket.shutdown(Shutdown::Write)?;
            // Closing with the request unread would reset the connection.
            io::copy(&mut socket, &mut io::sink())?;
        }
    });
    url
}
