//! An adapter in a child process, which may do anything: hang, die, or write without end.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::pattern::shorten;
use super::protocol::{HELLO, Reply, Request};
use super::{Adapter, Breakdown, Error};

const MAX_REPLY_BYTES: u64 = 16 << 20;
const STDERR_LINES: usize = 12;
const STDERR_LINE_BYTES: u64 = 4096;
/// Starting up loads libraries, so `hello` gets this many time-outs.
const HELLO_TIMEOUTS: u32 = 3;
/// How long an adapter gets to end after its input does, and its last words to arrive.
const GRACE: Duration = Duration::from_secs(2);
/// How often a wait looks at the stop flag.
const TICK: Duration = Duration::from_millis(50);

/// An [`Adapter`] that is a program, started on the first request and again after a breakdown.
///
/// On Unix it runs in a process group of its own, which ends with it, so a wrapper such as `npx`
/// leaves nothing behind.
///
/// ```no_run
/// use wire_conformance::suite::{self, Corpus, Filter, KnownFailures, Process};
///
/// let mut adapter = Process::new(std::process::Command::new("./my-adapter"));
/// let (all, known) = (Filter::default(), KnownFailures::load("known-failures.txt")?);
/// let report = suite::run(&mut adapter, &Corpus::builtin(), &all, &known)?;
/// assert!(report.succeeded(), "{report}");
/// # Ok::<(), suite::Error>(())
/// ```
#[derive(Debug)]
pub struct Process {
    command: Command,
    timeout: Duration,
    stop: Arc<AtomicBool>,
    running: Option<Running>,
}

impl Process {
    /// Takes over the command's standard streams. The time-out starts at 10 seconds.
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self { command, timeout: Duration::from_secs(10), stop: Arc::default(), running: None }
    }

    /// Sets how long a reply may take; `hello` may take three times as long.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Ends the program and the run once `flag` is set. Ctrl-C does not reach another process
    /// group, so set the flag from your signal handler.
    #[must_use]
    pub fn stop_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop = flag;
        self
    }

    fn start(&mut self) -> Result<Running, Breakdown> {
        self.command.spawn().map(Running::new).map_err(|cause| {
            let program = crate::redact_leaks(&self.command.get_program().to_string_lossy());
            Breakdown::Fatal(Error::Start { program, cause })
        })
    }
}

impl Adapter for Process {
    fn ask(&mut self, request: &Request) -> Result<Reply, Breakdown> {
        let running = self.running.take().map_or_else(|| self.start(), Ok)?;
        let factor = if request.operation == HELLO { HELLO_TIMEOUTS } else { 1 };
        let timeout = self.timeout.saturating_mul(factor);
        running.send(request);
        let started = Instant::now();
        let line = loop {
            if self.stop.load(Ordering::Relaxed) {
                return Err(Breakdown::Fatal(Error::Interrupted));
            }
            match running.replies.recv_timeout(TICK) {
                Ok(line) => break line,
                Err(RecvTimeoutError::Timeout) if started.elapsed() < timeout => {}
                Err(RecvTimeoutError::Timeout) => {
                    let what = format!("no reply in {timeout:?}; is the output flushed?");
                    return Err(Breakdown::TimedOut(running.last_words(|_| what)));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let what = |status| format!("it ended without a reply ({status})");
                    return Err(Breakdown::Crashed(running.last_words(what)));
                }
            }
        };
        match read_reply(&line, request.id) {
            Ok(reply) => {
                self.running = Some(running);
                Ok(reply)
            }
            Err(problem) => {
                let line = shorten(String::from_utf8_lossy(&line).trim_end());
                Err(Breakdown::Garbage(running.last_words(|_| format!("{problem}: {line}"))))
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut running) = self.running.take() {
            running.requests = None;
            let _ = running.replies.recv_timeout(GRACE);
        }
    }
}

fn read_reply(line: &[u8], id: u64) -> Result<Reply, String> {
    if line.len() as u64 >= MAX_REPLY_BYTES {
        return Err(format!("a line of {} MiB or more", MAX_REPLY_BYTES >> 20));
    }
    let text = str::from_utf8(line).map_err(|_| "a line that is not UTF-8")?;
    // Unlike serde_json, this reader takes the lone surrogates that JavaScript can write.
    let value: serde_json::Map<_, _> = wire_core::decode_value(text.trim_start_matches('\u{feff}'))
        .map_err(|_| "a line that is no JSON object (logs belong on stderr)")?;
    let reply: Reply = serde_json::from_value(value.into())
        .map_err(|error| format!("a line that is no reply ({error})"))?;
    if reply.id != id {
        return Err(format!("a reply to {} while {id} was asked", reply.id));
    }
    Ok(reply)
}

/// A thread serves each pipe, so that no read or write can block the runner.
#[derive(Debug)]
struct Running {
    child: Child,
    requests: Option<Sender<String>>,
    replies: Receiver<Vec<u8>>,
    stderr: Arc<Tail>,
    /// Disconnects when all of stderr has been read.
    stderr_open: Receiver<()>,
    ended: bool,
}

/// The last lines on stderr since the last request.
#[derive(Debug, Default)]
struct Tail(Mutex<VecDeque<String>>);

impl Tail {
    fn lines(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, line: &[u8]) {
        let mut lines = self.lines();
        if lines.len() == STDERR_LINES {
            lines.pop_front();
        }
        lines.push_back(format!("stderr: {}", shorten(String::from_utf8_lossy(line).trim_end())));
    }
}

impl Running {
    fn new(mut child: Child) -> Self {
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let stdout = child.stdout.take().expect("stdout is piped");
        let stderr = child.stderr.take().expect("stderr is piped");

        let (requests, to_write) = mpsc::channel::<String>();
        thread::spawn(move || {
            to_write.iter().try_for_each(|line| stdin.write_all(line.as_bytes()))
        });
        let (read, replies) = mpsc::sync_channel(0);
        thread::spawn(move || lines(stdout, MAX_REPLY_BYTES).try_for_each(|line| read.send(line)));
        let (open, stderr_open) = mpsc::channel();
        let tail = Arc::new(Tail::default());
        let kept = Arc::clone(&tail);
        thread::spawn(move || {
            lines(stderr, STDERR_LINE_BYTES).for_each(|line| kept.push(&line));
            drop(open);
        });
        Self { child, requests: Some(requests), replies, stderr: tail, stderr_open, ended: false }
    }

    fn send(&self, request: &Request) {
        if request.operation != HELLO {
            self.stderr.lines().clear();
        }
        if let Some(requests) = &self.requests {
            // If the adapter has closed its input, the missing reply will tell.
            let _ = requests.send(format!("{}\n", super::protocol::raw(request)));
        }
    }

    /// Ends the program, and lists what happened, given its exit status, and then its stderr.
    fn last_words(mut self, happened: impl FnOnce(String) -> String) -> Vec<String> {
        let status = self.end();
        let _ = self.stderr_open.recv_timeout(GRACE);
        std::iter::once(happened(status)).chain(self.stderr.lines().drain(..)).collect()
    }

    fn end(&mut self) -> String {
        // Only before the child is reaped is its id sure to be its own.
        if !std::mem::replace(&mut self.ended, true) {
            #[cfg(unix)]
            {
                use rustix::process::{Pid, Signal, kill_process_group};
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            }
            let _ = self.child.kill();
        }
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}

/// The lines of a pipe that are not blank. A longer line comes in pieces of `limit` bytes.
fn lines(pipe: impl Read, limit: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = BufReader::new(pipe);
    let all = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.by_ref().take(limit).read_until(b'\n', &mut line).ok()?;
        (read > 0).then_some(line)
    });
    all.filter(|line| !line.trim_ascii().is_empty())
}
