//! `wire observe`: harness lines in, AG-UI out.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::PathBuf;

use agui_observer::{Framed, HideTool, Line, Observer};
use anyhow::Result;
use wire_conformance::file::ReadError;
use wire_core::{Framing, PublicError};

use crate::input::{FileArgs, read_error, read_frames, read_run_input};
use crate::output;
use crate::status::{Status, input_fault};

/// Turn a harness's lines (axio envelopes or a13n items) into AG-UI.
///
/// Events are written as the lines arrive. If a line must be refused or the run has no ending,
/// the output ends with a RUN_ERROR, so it is always a valid stream.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// How to frame the events.
    #[arg(long, value_enum, default_value_t = To::Jsonl)]
    to: To,
    /// The stream's thread [default: the harness's own, or thread-1]
    #[arg(long, value_name = "ID")]
    thread_id: Option<String>,
    /// The stream's run [default: the harness's own, or run-1]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The RunAgentInput that the run answers: its ids, history and frontend tools.
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Hide this tool's arguments and results; may be repeated.
    #[arg(long, value_name = "NAME")]
    hide_tool: Vec<String>,
    /// Show why tools failed. That text can hold paths and credentials.
    #[arg(long)]
    reveal_tool_failures: bool,
    /// Also send events marked `display: false`, such as injected context.
    #[arg(long)]
    send_hidden_events: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    /// One event on each line.
    Jsonl,
    /// Server-sent events.
    Sse,
}

pub const EXAMPLES: &[&str] =
    &["wire observe run.jsonl", "python agent.py | wire observe - --to sse --run-id run-7"];

pub fn run(args: Args) -> Result<Status> {
    let (mut observer, limits) = (args.observer()?, args.file.limits());
    let framing = match args.to {
        To::Jsonl => Framing::JsonLines,
        To::Sse => Framing::Sse,
    };
    let source = args.file.open()?.with_progress_unless_printing();
    let name = source.name().to_owned();
    let blame =
        |line, cause: &dyn Display| input_fault(format_args!("{name}: line {line}: {cause}"));

    let (mut line, mut fault) = (0, None);
    let read = read_frames(source, limits, |frame, out| {
        fault = match frame {
            Ok(frame) => {
                line = frame.line;
                let mut sink = Framed::new(framing, out).with_limits(limits);
                let observed = observer.observe_into(&Line(frame.data), &mut sink);
                observed.err().map(|refusal| blame(line, &refusal))
            }
            Err(error) => Some(read_error(&name, ReadError::Frame(error))),
        };
        if fault.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let fault = match fault.or(read.err().map(|error| read_error(&name, error))) {
        Some(fault) => fault,
        None if observer.has_ended() => return Ok(Status::Fine),
        None => blame(line, &"the input stops here, and the run has no ending"),
    };

    let mut ending = Vec::new();
    observer.fail(PublicError::MASKED, &mut Framed::new(framing, &mut ending))?;
    output::emit(&mut ending)?;
    Err(fault)
}

impl Args {
    fn observer(&self) -> Result<Observer> {
        let mut observer = Observer::new().with_limits(self.file.limits());
        if let Some(path) = &self.input {
            observer = observer.for_input(&read_run_input(path)?.0.value);
        }
        if let Some(id) = &self.thread_id {
            observer = observer.with_thread_id(id);
        }
        if let Some(id) = &self.run_id {
            observer = observer.with_run_id(id);
        }
        if self.reveal_tool_failures {
            observer = observer.reveal_tool_failures();
        }
        if self.send_hidden_events {
            observer = observer.send_hidden_events();
        }
        Ok(self.hide_tool.iter().map(HideTool::new).fold(observer, Observer::with_processor))
    }
}
