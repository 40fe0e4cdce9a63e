//! `wire render`

use std::ops::ControlFlow;

use agui_observer::consumer::{Fault, Level, Position, Rule, Sink, Verifier};
use agui_observer::model::Event;
use agui_observer::render::Renderer;
use agui_observer::{Line, Observer};
use anyhow::Result;
use wire_conformance::redact_leaks;
use wire_core::{Frame, FrameError, Json};

use crate::input::{self, FileArgs};
use crate::output;
use crate::status::{Status, input_fault};

/// Show harness lines or an AG-UI stream as a person reads them
///
/// Text appears as it arrives. Reasoning is dimmed, subagents are indented, and whatever has
/// `display: false` is left out. Colour is used on a terminal, unless NO_COLOR is set.
#[derive(clap::Args)]
pub struct Args {
    /// Show the text of a failed tool in harness lines, which may hold secrets
    #[arg(long)]
    reveal_tool_failures: bool,
    #[command(flatten)]
    file: FileArgs,
}

pub const EXAMPLES: &[&str] = &["python agent.py | wire render -", "wire render run.sse | less"];

pub fn run(args: Args) -> Result<Status> {
    let limits = args.file.limits();
    let observer = Observer::new().with_limits(limits);
    let mut pipeline = Pipeline {
        harness_lines: None,
        observer: if args.reveal_tool_failures {
            observer.reveal_tool_failures()
        } else {
            observer
        },
        observed: Vec::new(),
        verifier: Verifier::new().limits(limits).ignoring_patches(),
        screen: Screen {
            renderer: Renderer::new().color(output::wants_color()),
            text: Vec::new(),
            first_fault: None,
            first_unknown: None,
            unknown_count: 0,
        },
    };

    let source = args.file.open()?.with_progress_unless_printing();
    let name = source.name().to_owned();
    let read = input::read_frames(source, limits, |frame, out| {
        pipeline.push(frame);
        out.append(&mut pipeline.screen.text);
        ControlFlow::Continue(())
    })?;

    let Pipeline { mut verifier, mut screen, .. } = pipeline;
    verifier.finish(&mut screen);
    screen.renderer.finish(&mut screen.text)?;
    output::emit(&mut screen.text)?;

    if let Some(fault) = &screen.first_unknown {
        let others = match screen.unknown_count - 1 {
            0 => String::new(),
            count => format!("; `wire check` lists {count} more"),
        };
        output::warn(redact_leaks(&format!("{name}:{}: {fault}{others}", fault.at.line)));
    }
    read.map_err(|error| input::read_error(&name, error))?;
    screen.first_fault.map_or(Ok(Status::Fine), |fault| Err(input_fault(format!("{name}{fault}"))))
}

/// Takes either kind of input to verified events. It reads past a fault, to show all that it can.
struct Pipeline {
    /// Decided by the first frame that is JSON.
    harness_lines: Option<bool>,
    observer: Observer,
    observed: Vec<Event<'static>>,
    verifier: Verifier,
    screen: Screen,
}

impl Pipeline {
    fn push(&mut self, frame: Result<Frame<'_>, FrameError>) {
        let frame = match frame {
            Ok(frame) => frame,
            Err(error) => return self.screen.note(|| format!(": {error}")),
        };
        if self.harness_lines.is_none() {
            if let Err(error) = Json::parse(frame.data) {
                return self.screen.note(|| format!(":{}: {error}", frame.line));
            }
            self.harness_lines = Some(Line(frame.data).format().is_ok());
        }
        if self.harness_lines == Some(false) {
            return self.verifier.push_frame(Ok(frame), &mut self.screen);
        }
        if let Err(error) = self.observer.observe_into(&Line(frame.data), &mut self.observed) {
            self.screen.note(|| format!(":{}: {error}", frame.line));
        }
        // The verifier puts fragments together again.
        for event in self.observed.drain(..) {
            self.verifier.push_event(&event, &mut self.screen);
        }
    }
}

struct Screen {
    renderer: Renderer,
    text: Vec<u8>,
    /// What follows the file's name in the message.
    first_fault: Option<String>,
    /// The first event, field or value that AG-UI 1.0 does not define.
    first_unknown: Option<Fault>,
    unknown_count: u64,
}

impl Screen {
    fn note(&mut self, fault: impl FnOnce() -> String) {
        self.first_fault.get_or_insert_with(|| redact_leaks(&fault()));
    }
}

impl Sink for Screen {
    fn event(&mut self, event: &Event<'_>, _: Position) {
        self.renderer.render(event, &mut self.text).expect("writing to memory cannot fail");
    }

    fn fault(&mut self, fault: Fault, _: &str) {
        if fault.rule == Rule::Tr3 {
            self.note(|| " ends before its run does".into());
        } else if fault.level == Level::Fatal || fault.intended_type.is_some() {
            self.note(|| format!(":{}: {fault}", fault.at.line));
        } else if matches!(fault.rule, Rule::Proc14 | Rule::Ver4) {
            self.first_unknown.get_or_insert(fault);
            self.unknown_count += 1;
        }
    }
}
