//! A `wire serve` process in a folder of its own, and a plain client for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Shell functions for harnesses. Whatever starts after `track` holds a named pipe open.
const PRELUDE: &str = r#"
say() { printf '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"%s"}}\n' "$1"; }
finish() { tail -n 1 "$RECORDING"; }
track() { exec 3>alive; }
"#;

pub struct Server {
    pub process: Child,
    pub token: String,
    address: String,
    folder: PathBuf,
}

impl Server {
    /// Serves a shell script, or the bundled recording for an empty one.
    pub fn start(folder: &TempDir, options: &[&str], script: &str) -> Self {
        let log = File::create(folder.path().join("log")).unwrap();
        Self::with_log(folder, options, script, log.into())
    }

    pub fn with_log(folder: &TempDir, options: &[&str], script: &str, log: Stdio) -> Self {
        let mut command = crate::command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(options).current_dir(folder).env_remove("WIRE_REDIS_URL");
        command.env("HOME", folder.path()).env_remove("XDG_STATE_HOME");
        command.env("RECORDING", concat!(env!("CARGO_MANIFEST_DIR"), "/src/serve/recording.jsonl"));
        if !script.is_empty() {
            command.args(["--", "sh", "-c", &format!("{PRELUDE}{script}")]);
        }
        let mut process = command.stderr(log).spawn().unwrap();

        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut after = |prefix: &str| {
            let line = lines.next().expect("the server starts").unwrap();
            line.strip_prefix(prefix).unwrap_or_else(|| panic!("{line}")).to_owned()
        };
        let address = after("listening on http://");
        let token = match options.contains(&"--tokens") {
            true => String::new(),
            false => after(&format!("open http://{address}/#token=")),
        };
        Self { process, token, address, folder: folder.path().to_owned() }
    }

    /// HTTP/1.0, so that the body comes as it is and ends with the connection.
    pub fn request(&self, method_and_path: &str, headers: &str, body: &str) -> Response {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{method_and_path} HTTP/1.0\r\nAuthorization: Bearer {}\r\n{headers}\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.token,
            body.len(),
        );
        socket.write_all(request.as_bytes()).unwrap();
        let (mut body, mut head) = (BufReader::new(socket), String::new());
        while body.read_line(&mut head).unwrap() > 2 {}
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn post(&self, path: &str, run_id: &str, prompt: &str) -> Response {
        let messages = [json!({"id": "m", "role": "user", "content": prompt})];
        let input = json!({"threadId": "t", "runId": run_id, "messages": messages});
        self.request(&format!("POST {path}"), "", &format!("{input:#}"))
    }

    pub fn turn(&self, run_id: &str) -> Response {
        self.post("/agui", run_id, "Go.")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Shuts the server down in order, and gives its log.
    pub fn stop(mut self) -> String {
        self.signal(Signal::TERM);
        assert!(self.process.wait().unwrap().success());
        self.read("log")
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// Gives a call that returns once every process that the harness tracked is gone.
    pub fn track_processes(&self) -> impl FnOnce() + use<> {
        let pipe = self.folder.join("alive");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let (sender, gone) = mpsc::channel();
        thread::spawn(move || sender.send(fs::read(pipe).unwrap()));
        move || drop(gone.recv_timeout(PATIENCE).expect("no process is left"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Response {
    pub status: u16,
    pub head: String,
    body: BufReader<TcpStream>,
}

impl Response {
    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    pub fn events(&mut self) -> impl Iterator<Item = Value> {
        assert_eq!(self.status, 200);
        let data = |line: String| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap());
        (&mut self.body).lines().map(Result::unwrap).filter_map(data)
    }

    /// Reads up to the first piece of text.
    pub fn first_text(&mut self) -> Value {
        let text = self.events().find(|event| event["type"] == "TEXT_MESSAGE_CONTENT");
        text.expect("the run has text")["delta"].take()
    }

    /// Reads to the end, and tells how the run ended.
    pub fn ending(&mut self) -> String {
        let last = self.events().last().expect("the run has an ending");
        match last["type"].as_str().unwrap() {
            "RUN_FINISHED" => last["outcome"]["type"].as_str().unwrap_or("success").to_owned(),
            other => other.to_owned(),
        }
    }
}
