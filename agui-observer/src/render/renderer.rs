//! Decides what each event shows.

use std::io;

use serde_json::Value;

use super::page::{LaneId, Page, Speaker, Style, Voice};
use super::summary::{self, DETAIL_CHARACTERS, Preview};
use crate::consumer::ById;
use crate::marks;
use crate::model::{
    Content, Custom, Event, Message, MessageBody, RunFinished, RunOutcome, SubagentOutcome,
    TextRole, TokenUsage,
};

/// Enough of a call's arguments for their preview, however wide their characters or indentation.
const ARGUMENT_BYTES: usize = 16 * DETAIL_CHARACTERS;

/// Writes events as a transcript: text as it streams, reasoning dimmed, tool calls with their
/// status, subagents indented, and the outcome and usage at the end.
///
/// Whatever has `display: false` in its metadata is left out, and no control character from the
/// stream reaches the output. The renderer keeps ids, never text.
///
/// Give it the events of an [`Observer`](crate::Observer), or those that a
/// [`Consumer`](crate::consumer::Consumer) delivers: it expects chunk events to be expanded.
///
/// ```
/// use agui_observer::render::Renderer;
/// use agui_observer::{Item, Observer};
///
/// let (mut observer, mut renderer) = (Observer::new(), Renderer::new());
/// let mut out = Vec::new();
/// for item in [Item::text("Low tide "), Item::text("is at six."), Item::finished()] {
///     for event in observer.observe(&item)? {
///         renderer.render(&event, &mut out)?;
///     }
/// }
/// renderer.finish(&mut out)?;
/// assert_eq!(String::from_utf8(out)?, "Low tide is at six.\n✓ Finished\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Renderer {
    page: Page,
    /// Every message so far, so that a snapshot repeats none; `None` if it is hidden.
    messages: ById<Option<Speaker>>,
    calls: ById<Call>,
    /// The calls of the current run, in order.
    recent_calls: Vec<String>,
    /// `None` if the subagent is hidden.
    subagents: ById<Option<LaneId>>,
    running: bool,
    /// Whether the run has had text, which a result that is text would only repeat.
    has_text: bool,
}

#[derive(Debug)]
struct Call {
    name: String,
    /// `None` if the call is hidden.
    lane: Option<LaneId>,
    /// The start of the arguments, until the call is shown.
    arguments: Option<String>,
    answered: bool,
}

impl Renderer {
    /// A renderer that writes plain text.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to write ANSI styles.
    #[must_use]
    pub fn color(mut self, color: bool) -> Self {
        self.page.color = color;
        self
    }

    /// Writes what `event` adds to the transcript. Flushing is up to the caller.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn render(&mut self, event: &Event<'_>, out: &mut impl io::Write) -> io::Result<()> {
        self.show(event);
        self.page.write_to(out)
    }

    /// Ends the transcript, and says so if the run was cut off.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn finish(&mut self, out: &mut impl io::Write) -> io::Result<()> {
        self.cut_off();
        self.page.settle();
        self.page.write_to(out)
    }

    fn show(&mut self, event: &Event<'_>) {
        let hidden = is_hidden(event);
        let lane = self.lane(event.subagent_run_id()).filter(|_| !hidden);
        self.has_text |= matches!(event, Event::TextMessageStart(_) | Event::MessagesSnapshot(_));
        match event {
            Event::TextMessageContent(text) => self.say(&text.message_id, &text.delta, hidden),
            Event::ReasoningMessageContent(text) => self.say(&text.message_id, &text.delta, hidden),
            Event::TextMessageStart(start) => {
                let voice = match start.role.unwrap_or_default() {
                    TextRole::Assistant => Voice::Agent,
                    TextRole::User => Voice::User,
                    TextRole::Developer | TextRole::System => Voice::Instructions,
                };
                if marks::is_refusal(event) {
                    self.status(lane, Style::Yellow, "! Refused", "", "");
                }
                self.start_message(&start.message_id, lane, voice);
            }
            Event::ReasoningMessageStart(start) => {
                self.start_message(&start.message_id, lane, Voice::Reasoning);
            }
            Event::TextMessageEnd(end) => self.end_message(&end.message_id),
            Event::ReasoningMessageEnd(end) => self.end_message(&end.message_id),

            Event::ToolCallStart(start) => {
                let parent =
                    start.parent_message_id.as_deref().and_then(|id| self.messages.get(id));
                let inherited = parent.copied().flatten().map(|speaker| speaker.lane);
                let lane = lane.map(|lane| inherited.unwrap_or(lane));
                self.start_call(&start.tool_call_id, &start.tool_call_name, lane);
            }
            Event::ToolCallArgs(args) => {
                self.add_arguments(&args.tool_call_id, &args.delta, hidden)
            }
            Event::ToolCallEnd(end) => {
                self.add_arguments(&end.tool_call_id, "", hidden);
                self.show_call(&end.tool_call_id);
            }
            Event::ToolCallResult(result) => {
                self.messages.insert((*result.message_id).into(), None);
                let failed = marks::is_failed(event);
                self.show_result(&result.tool_call_id, lane, &result.content, failed);
            }

            Event::SubagentStarted(start) => {
                let parent = self.lane(start.parent_subagent_run_id.as_deref()).filter(|_| !hidden);
                let lane = parent.map(|parent| self.page.lane(&start.name, parent));
                self.subagents.insert((*start.subagent_run_id).into(), lane);
                let task = start.description.as_deref().unwrap_or_default();
                self.status(lane, Style::Cyan, "Started", "", task);
            }
            Event::SubagentFinished(end) => {
                let lane = self.lane(Some(&end.subagent_run_id));
                match end.outcome {
                    Some(SubagentOutcome::Suspended { .. }) => {
                        self.status(lane, Style::Yellow, "? Suspended", "", "");
                    }
                    _ => self.status(lane, Style::Green, "✓ Finished", "", ""),
                }
            }
            Event::SubagentError(error) => {
                let lane = self.lane(Some(&error.subagent_run_id));
                self.show_failure(lane, &error.message, error.code.as_deref());
            }

            Event::StepStarted(step) => {
                self.status(lane, Style::Dim, "· Step", &step.step_name, "")
            }
            Event::ActivitySnapshot(activity) => {
                let is_new = self.messages.insert((*activity.message_id).into(), None).is_none();
                let (lane, content) = (lane.filter(|_| is_new), activity.content.as_str());
                self.status(lane, Style::Dim, "·", &activity.activity_type, content);
            }
            Event::MessagesSnapshot(snapshot) if !hidden => self.show_messages(&snapshot.messages),
            Event::Custom(custom) => self.show_input(custom, lane),

            Event::RunStarted(start) => {
                self.cut_off();
                (self.running, self.has_text) = (true, false);
                if let Some(input) = start.input.as_ref().filter(|_| !hidden) {
                    self.show_messages(&input.messages);
                }
            }
            Event::RunFinished(end) => self.show_outcome(end, marks::stop_reason(event), hidden),
            Event::RunError(error) => {
                self.end_run("no result");
                self.show_failure(Some(LaneId::default()), &error.message, error.code.as_deref());
                self.show_usage(error.usage.as_deref());
            }
            _ => {}
        }
    }

    /// The lane of a subagent, which need not have been announced.
    fn lane(&mut self, subagent: Option<&str>) -> Option<LaneId> {
        let Some(id) = subagent else { return Some(LaneId::default()) };
        if let Some(lane) = self.subagents.get(id) {
            return *lane;
        }
        let lane = Some(self.page.lane(id, LaneId::default()));
        self.subagents.insert(id.into(), lane);
        lane
    }

    /// A line of our `label`, then a `name` and `detail` from the stream.
    fn status(
        &mut self,
        lane: Option<LaneId>,
        style: Style,
        label: &str,
        name: &str,
        detail: &str,
    ) {
        let Some(lane) = lane else { return };
        let (space, name) = (if name.is_empty() { "" } else { " " }, Preview::detail(name));
        self.page.status(
            lane,
            style,
            format_args!("{label}{space}{name}"),
            &Preview::detail(detail),
        );
    }

    fn start_message(&mut self, id: &str, lane: Option<LaneId>, voice: Voice) {
        let speaker = lane.map(|lane| self.page.speaker(lane, voice));
        // A hidden message stays hidden when it is reopened.
        let known = self.messages.entry(id.into()).or_insert(speaker);
        *known = known.and(speaker);
    }

    fn say(&mut self, id: &str, text: &str, hidden: bool) {
        if let Some(known) = self.messages.get_mut(id)
            && let Some(speaker) = *known
        {
            if hidden {
                *known = None;
                self.page.stop(speaker);
            } else {
                self.page.say(speaker, text);
            }
        }
    }

    fn end_message(&mut self, id: &str) {
        if let Some(Some(speaker)) = self.messages.get(id) {
            self.page.stop(*speaker);
        }
    }

    fn start_call(&mut self, id: &str, name: &str, lane: Option<LaneId>) {
        let earlier = self.calls.get(id).filter(|call| !call.answered);
        if earlier.is_none() {
            self.recent_calls.push(id.to_owned());
        }
        let lane = lane.filter(|_| earlier.is_none_or(|call| call.lane.is_some()));
        let call =
            Call { name: name.into(), lane, arguments: Some(String::new()), answered: false };
        self.calls.insert(id.into(), call);
    }

    fn add_arguments(&mut self, id: &str, text: &str, hidden: bool) {
        let Some(call) = self.calls.get_mut(id) else { return };
        call.lane = call.lane.filter(|_| !hidden);
        if let Some(arguments) = &mut call.arguments {
            let room = ARGUMENT_BYTES.saturating_sub(arguments.len());
            arguments.push_str(&text[..text.ceil_char_boundary(room)]);
        }
    }

    fn show_call(&mut self, id: &str) {
        if let Some(call) = self.calls.get_mut(id)
            && let Some(arguments) = call.arguments.take()
        {
            let (lane, name) = (call.lane, call.name.clone());
            self.status(lane, Style::Bold, "→", &name, &arguments);
        }
    }

    /// `lane` is `None` if the content is hidden; the status of a visible call still shows.
    fn show_result(&mut self, id: &str, lane: Option<LaneId>, content: &Content, failed: bool) {
        self.show_call(id);
        let text = lane.map(|_| summary::visible_text(content)).unwrap_or_default();
        let (lane, name) = self.calls.get_mut(id).map_or((lane, id.to_owned()), |call| {
            call.answered = true;
            (call.lane, call.name.clone())
        });
        if failed {
            self.status(lane, Style::Red, "✗", &format!("{name} failed"), &text);
        } else {
            self.status(lane, Style::Green, "✓", &name, &text);
        }
    }

    /// Shows the messages of a snapshot or run input that no earlier event had.
    fn show_messages(&mut self, messages: &[Message]) {
        // An id that the list itself repeats does not make a message a duplicate.
        let known_count = self.messages.len();
        for message in messages {
            if self.messages.get_index_of(&*message.id).is_none_or(|index| index >= known_count) {
                self.show_message(message);
            }
        }
    }

    fn show_message(&mut self, message: &Message) {
        let lane = self.lane(message.subagent_run_id.as_deref());
        let lane = lane.filter(|_| !summary::hides(message.metadata.as_deref()));
        self.start_message(&message.id, lane, Voice::Agent);
        let mut say = |voice, text: &str| lane.map(|lane| self.page.say_all(lane, voice, text));
        match &message.body {
            MessageBody::Developer { content, .. } | MessageBody::System { content, .. } => {
                say(Voice::Instructions, content);
            }
            MessageBody::User { content, .. } => {
                say(Voice::User, &summary::visible_text(content));
            }
            MessageBody::Reasoning { content, .. } => {
                say(Voice::Reasoning, content);
            }
            MessageBody::Assistant { content, tool_calls, .. } => {
                say(Voice::Agent, content.as_deref().unwrap_or_default());
                for call in tool_calls.iter().flatten() {
                    if !self.calls.contains_key(&*call.id) {
                        let lane = lane.filter(|_| !summary::hides(call.metadata.as_deref()));
                        self.start_call(&call.id, &call.function.name, lane);
                        self.add_arguments(&call.id, &call.function.arguments, false);
                        self.show_call(&call.id);
                    }
                }
            }
            MessageBody::Tool { content, tool_call_id, error, .. } => {
                if !self.calls.get(&**tool_call_id).is_some_and(|call| call.answered) {
                    let marked = message.metadata.as_ref().and_then(|data| data.get(marks::FAILED));
                    let failed =
                        error.is_some() || marked.and_then(|it| it.as_bool()) == Some(true);
                    self.show_result(tool_call_id, lane, content, failed);
                }
            }
            MessageBody::Activity { activity_type, .. } => {
                self.status(lane, Style::Dim, "·", activity_type, "");
            }
        }
    }

    /// a13n has what the user said in a `CUSTOM` event. Others mean nothing to a reader.
    fn show_input(&mut self, custom: &Custom<'_>, lane: Option<LaneId>) {
        if let Some(lane) = lane
            && custom.name.starts_with("a13n.input.")
            && let Ok(value) = custom.value.decode::<Value>()
            && value["event"]["role"] == "user"
        {
            let content = &value["event"]["content"];
            let media = format!("[{}]", content["media_type"].as_str().unwrap_or("media"));
            self.page.say_all(lane, Voice::User, content.as_str().unwrap_or(&media));
        }
    }

    fn show_outcome(&mut self, end: &RunFinished<'_>, stop_reason: Option<String>, hidden: bool) {
        let root = Some(LaneId::default());
        match &end.outcome {
            Some(RunOutcome::Cancelled) => {
                self.end_run("no result");
                self.status(root, Style::Yellow, "■ Cancelled", "", "");
            }
            Some(RunOutcome::Interrupt { interrupts }) => {
                self.end_run("pending");
                for interrupt in interrupts {
                    let shown = root.filter(|_| !summary::hides(interrupt.metadata.as_deref()));
                    let call = interrupt.tool_call_id.as_deref().and_then(|id| self.calls.get(id));
                    let name =
                        call.filter(|call| call.lane.is_some()).map(|call| call.name.clone());
                    let question = interrupt.message.clone().or(name).unwrap_or_default();
                    self.status(shown, Style::Yellow, "?", &interrupt.reason, &question);
                }
                self.status(root, Style::Yellow, "■ Waiting for an answer", "", "");
            }
            _ => {
                self.end_run("pending");
                let result = end.result.as_ref().map(|result| result.as_str());
                let is_new = |result: &&str| !(self.has_text && result.starts_with('"'));
                if let Some(result) = result.filter(is_new).filter(|_| !hidden) {
                    self.status(root, Style::Bold, "= Result", "", result);
                }
                let unusual = stop_reason.filter(|reason| reason != "end_turn").unwrap_or_default();
                self.status(root, Style::Green, "✓ Finished", "", &unusual);
            }
        }
        self.show_usage(end.usage.as_deref());
    }

    fn show_failure(&mut self, lane: Option<LaneId>, message: &str, code: Option<&str>) {
        self.status(lane, Style::Red, "✗ Failed", "", code.unwrap_or_default());
        if let Some(lane) = lane {
            self.page.say_all(lane, Voice::Failure, message);
        }
    }

    fn show_usage(&mut self, usage: Option<&[TokenUsage]>) {
        for counts in usage.into_iter().flatten().map(summary::usage) {
            if !counts.is_empty() {
                self.page.status(LaneId::default(), Style::Dim, format_args!("  Tokens"), &counts);
            }
        }
    }

    fn cut_off(&mut self) {
        if self.running {
            self.end_run("no result");
            let root = Some(LaneId::default());
            self.status(root, Style::Red, "✗ Cut off", "", "the run has no ending");
        }
    }

    /// Lists the calls that have no result, saying `fate` of each.
    fn end_run(&mut self, fate: &str) {
        self.running = false;
        self.page.settle();
        for id in std::mem::take(&mut self.recent_calls) {
            self.show_call(&id);
            if let Some(call) = self.calls.get(&*id).filter(|call| !call.answered) {
                let (lane, name) = (call.lane, call.name.clone());
                self.status(lane, Style::Yellow, "…", &name, fate);
            }
        }
    }
}

fn is_hidden(event: &Event<'_>) -> bool {
    event.base().metadata.as_ref().is_some_and(|metadata| {
        // Most metadata is not worth decoding.
        metadata.as_str().contains("false") && summary::hides(Some(metadata))
    })
}
