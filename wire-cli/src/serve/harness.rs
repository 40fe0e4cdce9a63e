//! A turn as a child process: the run input in, harness lines out, stderr to the log.

use std::ffi::OsString;
use std::pin::Pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use agui_observer::render::Printable;
use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::{MaybeDone, maybe_done};
use futures_util::{Stream, TryFutureExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, DuplexStream};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::sync::oneshot;
use tokio::task::coop::consume_budget;
use tokio::time::{sleep, timeout};
use tracing::Instrument;
use wire_serve::{HARNESS_UNAVAILABLE, HarnessLine, Turn};

use super::REDIS_URL_VARIABLE;
use super::group::Group;
use super::lines::LineSplitter;
use super::stdin::stream_input;
use crate::output;

/// A longer line of stderr is logged in pieces.
const LOG_LINE_BYTES: u64 = 16 << 10;
/// How long a child may take to exit after closing stdout, and how long unwanted output is drained.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long stdout may stay silent once the group has ended. A process that left the group may
/// hold it open for ever.
const PIPE_TIMEOUT: Duration = Duration::from_millis(200);
/// How long the last of stderr, often the cause of a failure, may take to reach the log.
const LOG_TIMEOUT: Duration = Duration::from_secs(1);
/// Starting a turn opens up to twice this many file descriptors.
const PIPES_PER_SPAWN: usize = 5;

/// The user's command.
#[derive(Clone)]
pub struct Harness {
    command: Arc<[OsString]>,
    max_line_bytes: usize,
}

impl Harness {
    /// There is none for an empty command.
    pub fn new(command: &[OsString], max_line_bytes: usize) -> Option<Self> {
        let program = command.first()?;
        if which::which(program).is_err() {
            let program = program.display();
            output::warn(format!("`{program}` is not an executable; turns fail until it is"));
        }
        Some(Self { command: command.into(), max_line_bytes })
    }

    /// Detects the usual causes of a failed spawn before the turn uses its `runId`.
    pub fn check_readiness(&self) -> Result<()> {
        // Without PATH the system searches default directories, which `which` does not know.
        if env::var_os("PATH").is_some() {
            which::which(&self.command[0]).with_context(|| self.describe_spawn_failure())?;
        }
        let pipes: io::Result<Vec<_>> = (0..PIPES_PER_SPAWN).map(|_| io::pipe()).collect();
        pipes.map(drop).with_context(|| self.describe_spawn_failure())
    }

    fn describe_spawn_failure(&self) -> String {
        format!("cannot start `{}`", self.command[0].display())
    }

    /// The lines of one turn. Dropping the stream ends the process group.
    pub fn run(&self, turn: Turn) -> impl Stream<Item = Result<HarnessLine>> + use<> {
        let lines = |output| {
            stream::unfold(output, async |mut output: Output| {
                Some((output.read_line().await?.map(HarnessLine), output))
            })
        };
        self.clone().start(turn).map_ok(lines).try_flatten_stream()
    }

    async fn start(self, turn: Turn) -> Result<Output> {
        let session = turn.identity.session();
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env_remove(REDIS_URL_VARIABLE);
        command.env("WIRE_SESSION_ID", session.as_str());
        command.env("WIRE_SUBJECT", turn.identity.subject());
        // Python would otherwise hold lines back until a pipe's buffer is full.
        command.env("PYTHONUNBUFFERED", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // The next turn, on whichever replica, must not meet this one's clean-up after SIGTERM.
        let guard = turn.hold_session();
        let input = stream_input(turn.input).context(HARNESS_UNAVAILABLE)?;
        let mut group = Group::spawn(&mut command)
            .with_context(|| self.describe_spawn_failure())
            .context(HARNESS_UNAVAILABLE)?;

        let stdout = group.leader.stdout.take().expect("stdout is piped");
        let (report, exit) = oneshot::channel();
        let supervised = async move {
            supervise(group, input, report).await;
            drop(guard);
        };
        tokio::spawn(supervised.instrument(tracing::info_span!("harness", %session)));
        Ok(Output {
            stdout: Some(BufReader::with_capacity(32 << 10, stdout)),
            splitter: LineSplitter::new(self.max_line_bytes),
            exit: maybe_done(exit),
            is_exit_overdue: false,
        })
    }
}

/// Ends the group when its leader exits or nobody wants the `report` any more.
async fn supervise(
    mut group: Group,
    mut input: DuplexStream,
    mut report: oneshot::Sender<io::Result<ExitStatus>>,
) {
    let mut stdin = group.leader.stdin.take().expect("stdin is piped");
    // Its error is ignored, since a harness need not read its input.
    let feeding = tokio::spawn(async move { tokio::io::copy(&mut input, &mut stdin).await });
    let stderr = group.leader.stderr.take().expect("stderr is piped");
    let mut logging = tokio::spawn(log_lines(stderr).in_current_span());

    tokio::select! {
        _ = group.leader.wait() => {}
        () = report.closed() => {}
    }
    let _ = report.send(group.end().await);
    feeding.abort();
    let _ = timeout(LOG_TIMEOUT, &mut logging).await;
    logging.abort();
}

async fn log_lines(stderr: ChildStderr) -> io::Result<()> {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr).take(LOG_LINE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        tracing::info!(target: "stderr", "{}", Printable::line(&text));
        line.clear();
        // One read can hold thousands of lines.
        consume_budget().await;
    }
    Ok(())
}

struct Output {
    /// `None` after its end.
    stdout: Option<BufReader<ChildStdout>>,
    splitter: LineSplitter,
    exit: MaybeDone<oneshot::Receiver<io::Result<ExitStatus>>>,
    is_exit_overdue: bool,
}

impl Drop for Output {
    /// Were the pipe closed now, a harness that prints would die of SIGPIPE before it could act on
    /// SIGTERM.
    fn drop(&mut self) {
        if let Some(mut stdout) = self.stdout.take() {
            tokio::spawn(async move {
                timeout(EXIT_TIMEOUT, tokio::io::copy_buf(&mut stdout, &mut tokio::io::sink()))
                    .await
            });
        }
    }
}

impl Output {
    /// Continues after an error: a harness that has sent its terminal event may still be saving.
    async fn read_line(&mut self) -> Option<Result<String>> {
        while let Some(stdout) = &mut self.stdout {
            let abandoned = async {
                (&mut self.exit).await;
                sleep(PIPE_TIMEOUT).await;
            };
            let chunk = tokio::select! {
                biased;
                chunk = stdout.fill_buf() => chunk,
                () = abandoned => Ok(&[][..]),
            };
            let line = match chunk {
                Ok(chunk @ [_, ..]) => {
                    let (consumed_bytes, line) = self.splitter.push_chunk(chunk);
                    stdout.consume(consumed_bytes);
                    line
                }
                end => {
                    let error = end.context("cannot read the harness's stdout").err();
                    self.stdout = None;
                    error.map(Err).or_else(|| self.splitter.finish())
                }
            };
            if line.is_some() {
                return line;
            }
        }
        self.wait_for_exit().await.err().map(Err)
    }

    async fn wait_for_exit(&mut self) -> Result<()> {
        if matches!(self.exit, MaybeDone::Gone) {
            return Ok(());
        }
        let limit = if self.is_exit_overdue { Duration::MAX } else { EXIT_TIMEOUT };
        self.is_exit_overdue = timeout(limit, &mut self.exit).await.is_err();
        let status = Pin::new(&mut self.exit).take_output().ok_or_else(|| {
            anyhow!("the harness closed stdout but did not exit within {EXIT_TIMEOUT:?}")
        })???;
        ensure!(status.success(), "the harness ended with {status}");
        Ok(())
    }
}
