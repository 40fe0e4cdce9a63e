//! Opens `FILE` or `-`, and reads its frames.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agui_observer::consumer::{Checked, read_input};
use agui_observer::model::RunAgentInput;
use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wire_conformance::file::{FileReader, ReadError};
use wire_conformance::redact_leaks;
use wire_core::{Frame, FrameError, FrameErrorKind, Limits};

use crate::output;
use crate::status::input_fault;

/// Smaller files are done before a bar could be read.
const LARGE_FILE_BYTES: u64 = 32 << 20;
/// Each level of nesting takes stack.
const DEEPEST: i64 = 1000;

#[derive(clap::Args)]
pub struct FileArgs {
    /// SSE, JSON Lines or JSON, whatever its name; `-` is standard input
    file: PathBuf,
    #[command(flatten)]
    limits: LimitArgs,
}

impl FileArgs {
    pub fn open(&self) -> Result<Source> {
        Source::open(&self.file)
    }

    pub fn limits(&self) -> Limits {
        self.limits.get()
    }
}

#[derive(clap::Args)]
pub struct LimitArgs {
    /// Refuse a larger event or line
    #[arg(long, value_name = "BYTES", default_value_t = Limits::DEFAULT.event_bytes)]
    #[arg(help_heading = "Limits", value_parser = bytes)]
    max_event_bytes: usize,
    /// Refuse JSON that is nested deeper
    #[arg(long, value_name = "LEVELS", default_value_t = Limits::DEFAULT.depth as u16)]
    #[arg(help_heading = "Limits", value_parser = clap::value_parser!(u16).range(1..=DEEPEST))]
    max_depth: u16,
}

impl LimitArgs {
    pub fn get(&self) -> Limits {
        Limits::DEFAULT.with_event_bytes(self.max_event_bytes).with_depth(self.max_depth.into())
    }
}

/// A file or stdin, with the name that messages give it.
pub struct Source {
    name: String,
    size: u64,
    bytes: Box<dyn Read>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            static TAKEN: AtomicBool = AtomicBool::new(false);
            let again = TAKEN.swap(true, Ordering::Relaxed);
            ensure!(!again, "only one file can be `-`, the standard input; save the other");
            return Ok(Self { name: "<stdin>".into(), size: 0, bytes: Box::new(io::stdin()) });
        }
        let name = path.display().to_string();
        if !path.exists() {
            // Neither is shown, since it may hold credentials.
            ensure!(
                !name.contains("://"),
                "expected a file, found a URL; pipe it in: `curl -sN URL … | wire … -`"
            );
            ensure!(
                !name.starts_with('{'),
                "expected a file's name, found JSON; save it, or pipe it to `-`"
            );
        }
        let name = redact_leaks(&name);
        let (metadata, file) = File::open(path)
            .and_then(|file| Ok((file.metadata()?, file)))
            .with_context(|| format!("cannot open {name}"))?;
        ensure!(!metadata.is_dir(), "{name} is a directory; name a file in it");
        Ok(Self { name, size: metadata.len(), bytes: Box::new(file) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Shows a bar on a terminal while a large file is read. Dropping the source clears it.
    pub fn with_progress(mut self) -> Self {
        if self.size >= LARGE_FILE_BYTES && io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")
                    .expect("the template is valid");
            let bar =
                ProgressBar::new(self.size).with_style(style).with_finish(ProgressFinish::AndClear);
            self.bytes = Box::new(bar.wrap_read(self.bytes));
        }
        self
    }

    /// The same for a command that prints as it reads, whose output a bar would tear.
    pub fn with_progress_unless_printing(self) -> Self {
        if io::stdout().is_terminal() { self } else { self.with_progress() }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

/// Gives each frame to `each`, and prints what that appends to its buffer before waiting for more.
///
/// The inner error is one that ended the reading. A frame that is too large does, since it may
/// never end; one that is not UTF-8 goes to `each`.
pub fn read_frames(
    source: Source,
    limits: Limits,
    mut each: impl FnMut(Result<Frame<'_>, FrameError>, &mut Vec<u8>) -> ControlFlow<()>,
) -> Result<Result<(), ReadError>> {
    let mut reader = FileReader::new(source).limits(limits);
    let mut out = Vec::new();
    loop {
        let mut end = match reader.fill() {
            Ok(true) => None,
            last => Some(last.map(drop)),
        };
        while end.is_none() {
            let frame = match reader.next_frame() {
                Ok(None) => break,
                Ok(Some(frame)) => Ok(frame),
                Err(error) if !is_too_large(&error) => Err(error),
                Err(error) => {
                    end = Some(Err(error.into()));
                    break;
                }
            };
            if each(frame, &mut out).is_break() {
                end = Some(Ok(()));
            }
        }
        output::emit(&mut out)?;
        if let Some(end) = end {
            return Ok(end);
        }
    }
}

fn is_too_large(error: &FrameError) -> bool {
    matches!(error.kind, FrameErrorKind::TooLarge { .. })
}

/// Says why the source called `name` could not be read, and whose fault that is.
pub fn read_error(name: &str, error: ReadError) -> anyhow::Error {
    match error {
        ReadError::Io(error) => anyhow!(error).context(format!("cannot read {name}")),
        ReadError::Frame(error) if is_too_large(&error) => {
            input_fault(format_args!("{name}: {error}; --max-event-bytes raises the limit"))
        }
        error => input_fault(format_args!("{name}: {error}")),
    }
}

/// Gives text as UTF-8, whether it has a byte-order mark or is UTF-16.
pub fn as_text(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Reads a small file of text.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    as_text(Source::open(path)?)
        .read_to_string(&mut text)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}

/// Reads a file that contains a `RunAgentInput`, warns of whatever is dropped from it, and returns
/// its text too.
pub fn read_run_input(path: &Path) -> Result<(Checked<RunAgentInput>, String)> {
    let text = read_text(path)?;
    let input = read_input(&text).map_err(|fault| {
        let least = r#"{"threadId":"t","runId":"r","messages":[]}"#;
        let before = fault.offset.and_then(|offset| text.get(..offset));
        let line = before.map(|before| format!(":{}", before.split('\n').count()));
        let position = format!("{}{}", path.display(), line.unwrap_or_default());
        let problem = redact_leaks(&format!("{position}: not a run input: {}", fault.message));
        anyhow!("{problem}; the least is {least}")
    })?;
    for fault in &input.faults {
        output::warn(redact_leaks(&format!("{}: {fault}", path.display())));
    }
    Ok((input, text))
}

/// Warns if the first frame of what should be AG-UI is a harness line.
pub fn warn_of_harness_lines(name: &str, first: &Result<Frame<'_>, FrameError>) {
    if first.as_ref().is_ok_and(|frame| agui_observer::Line(frame.data).format().is_ok()) {
        output::warn(format_args!(
            "{name} holds harness lines, not AG-UI; pipe it through `wire observe` first"
        ));
    }
}

/// Reads the value of a `--timeout`.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 86400")
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| "expected a number of bytes with no unit, such as 134217728")
}
