//! Translates the lines of the a13n harness into items.
//!
//! The output equals that of a13n's own observer, except where that one breaks the protocol or
//! leaks; `docs/a13n.md` has the mapping and the differences.

mod allowlist;
mod calls;
mod content;
mod ending;
mod extensions;
mod filter;
mod parts;
mod tools;

use std::borrow::Cow;

use jiff::Timestamp;
use wire_core::{Json, JsonObject, Reader, WireDecode, WireValue};

pub(crate) use self::calls::{CallCursor, Unsettled};
use self::filter::Rule;
use self::parts::DeltaEvent;
use crate::fragment::MAX_WHOLE_BYTES;
use crate::observer::error::Result;
use crate::tree::{ALREADY_CHECKED, Node, member};
use crate::{CallRef, Item, ObserveError, Plan};

#[derive(WireValue)]
#[wire(omit_if_none, decode)]
struct SourceLine<'a, E> {
    #[wire(flatten)]
    head: Head<'a>,
    event: Option<E>,
    result: Option<JsonObject<'a>>,
}

#[derive(WireValue)]
#[wire(decode)]
struct Head<'a> {
    thread_id: Cow<'a, str>,
    run_id: Cow<'a, str>,
    sequence: u64,
    occurred_at: Cow<'a, str>,
}

#[derive(WireValue)]
struct CustomValue<'a> {
    #[wire(flatten)]
    head: &'a Head<'a>,
    event: &'a Json<'a>,
}

/// One line on its way into a plan.
struct Translation<'a, 'p> {
    plan: &'a mut Plan<'p>,
    head: &'a Head<'a>,
    /// The line's `event` or `result`.
    body: &'a Json<'a>,
}

pub(crate) fn describe_line(line: &str, plan: &mut Plan<'_>) -> Result {
    let limits = plan.settings().limits;
    let reader = || Reader::new(line).limits(limits);

    // Most lines are tokens. Their text is not needed for a CUSTOM event, so one pass reads them.
    if let Some(rest) = line.strip_suffix(r#"},"event_kind":"part_delta"}}"#)
        && !rest.ends_with(r#"tool_call""#)
        && let Ok(SourceLine::<DeltaEvent<'_>> { head, event: Some(event), result: None }) =
            reader().document()
        && event.is_token()
    {
        return Translation::new(plan, &head, &Json::default())?.part_delta(event);
    }

    let SourceLine::<JsonObject<'_>> { head, event, result } = reader().document()?;
    match (&event, &result) {
        (Some(body), None) => Translation::new(plan, &head, body)?.event(),
        (None, Some(body)) => Translation::new(plan, &head, body)?.result(),
        _ => Err(ObserveError::unreadable("an a13n item has either an `event` or a `result`")),
    }
}

/// Reads a part of the line, naming it in the error.
fn read<'a, T: WireDecode<'a>>(json: &'a Json<'_>, what: &str) -> Result<T> {
    let document = Reader::new(json.as_str()).limits(ALREADY_CHECKED).document();
    document.map_err(|error| ObserveError::unreadable(format_args!("in `{what}`: {error}")))
}

/// The member `key` of an object, if it is a string.
fn text_of<'a>(object: &'a Json<'_>, key: &str) -> Option<Cow<'a, str>> {
    Reader::new(member(object.as_str(), key)?).limits(ALREADY_CHECKED).document().ok()
}

/// The harness writes an event's kind last, which saves a search through the event.
fn last_kind<'a>(event: &'a Json<'_>) -> Option<&'a str> {
    let rest = event.as_str().strip_suffix(r#""}"#)?;
    let head = rest.trim_end_matches(|letter| matches!(letter, 'a'..='z' | '_'));
    head.ends_with(r#","event_kind":""#).then(|| &rest[head.len()..])
}

impl<'a, 'p> Translation<'a, 'p> {
    fn new(plan: &'a mut Plan<'p>, head: &'a Head<'a>, body: &'a Json<'a>) -> Result<Self> {
        let time: Timestamp = head.occurred_at.parse().map_err(|error| {
            ObserveError::unreadable(format_args!(
                "`occurred_at` is not a time with an offset: {error}"
            ))
        })?;
        plan.at(time.as_millisecond());
        plan.origin(&head.thread_id, &head.run_id, head.sequence)?;
        Ok(Self { plan, head, body })
    }

    fn event(&mut self) -> Result {
        let kind =
            last_kind(self.body).map(Cow::Borrowed).or_else(|| text_of(self.body, "event_kind"));
        let Some(kind) = kind else { return self.extension() };
        match &*kind {
            "part_start" => self.part_start(),
            "part_delta" => self.part_delta(read(self.body, "event")?),
            "part_end" => self.part_end(),
            "function_tool_call" | "output_tool_call" => self.tool_call(&kind),
            "function_tool_result" | "output_tool_result" => self.tool_result(&kind),
            "deferred_tool_requests" => self.deferred_requests(&kind),
            "deferred_tool_results" => self.deferred_results(&kind),
            "model_response_rejected" => {
                self.abandon_response()?;
                self.send_filtered(&kind, allowlist::for_event(&kind), &[])
            }
            "capability" => self.capability(),
            // The application defines these.
            "custom" => self.send_event("a13n.pydantic_ai.custom", &Rule::Data),
            _ => self.send_event(&format!("a13n.pydantic_ai.{kind}"), allowlist::for_event(&kind)),
        }
    }

    fn tree(&self) -> Result<Node<'a>> {
        Node::parse(self.body.as_str(), ALREADY_CHECKED)
    }

    fn capability(&mut self) -> Result {
        let kind = text_of(self.body, "kind");
        let kind =
            kind.ok_or_else(|| ObserveError::unreadable("a capability event has no `kind`"))?;
        match &*kind {
            "a13n.input.text" => self.input(None),
            "a13n.input.media" => self.input(Some("media")),
            _ => self.send_event(&kind, allowlist::for_capability(&kind)),
        }
    }

    fn input(&mut self, name: Option<&str>) -> Result {
        let mut input = self.tree()?;
        let source = input.take("source");
        let Some(from) = source.as_str() else {
            return Err(ObserveError::unreadable("an input event has no `source`"));
        };
        let name = format!("a13n.input.{}", name.unwrap_or(from));
        let role = if matches!(from, "user" | "steering") { "user" } else { "system" };
        let (_, run) = self.plan.state.public_ids(self.plan.scope());
        let message_id = format!("{run}:input:{}", self.head.sequence);
        let mut content = input.take("content");
        content::omit_media(&mut content);
        let event = Node::object([
            ("input_id", input.take("input_id")),
            ("source", source),
            ("content", content),
            ("message_id", Node::String(message_id.into())),
            ("role", role.into()),
        ]);
        let metadata = input.take("metadata").to_json()?.try_into().ok();
        self.custom(&name, &event.to_json()?, metadata, &[])
    }

    /// Sends an event that may name a call in `tool_call_id` and `tool_name`.
    fn send_event(&mut self, name: &str, rule: &Rule) -> Result {
        let (id, tool) = (text_of(self.body, "tool_call_id"), text_of(self.body, "tool_name"));
        let call = call_ref(id.as_deref(), tool.as_deref());
        self.custom(name, &filter::apply_rule(self.plan, self.body, rule)?, None, call.as_slice())
    }

    /// Sends what `rule` allows of a pydantic-ai event.
    fn send_filtered(&mut self, kind: &str, rule: &Rule, calls: &[CallRef<'_>]) -> Result {
        self.fallback(kind, &filter::apply_rule(self.plan, self.body, rule)?, calls)
    }

    fn fallback(&mut self, kind: &str, event: &Json<'_>, calls: &[CallRef<'_>]) -> Result {
        self.custom(&["a13n.pydantic_ai.", kind].concat(), event, None, calls)
    }

    fn custom(
        &mut self,
        name: &str,
        event: &Json<'_>,
        metadata: Option<JsonObject<'_>>,
        calls: &[CallRef<'_>],
    ) -> Result {
        let respelt = (event.as_str().len() > MAX_WHOLE_BYTES / 2).then(|| respell(event));
        let respelt = respelt.transpose()?;
        let event = respelt.as_ref().unwrap_or(event);
        let value = self.plan.json(&CustomValue { head: self.head, event })?;
        self.plan.push(Item::Custom { name, value, metadata, calls })
    }
}

/// An event that names only a tool still belongs to one of its calls.
fn call_ref<'a>(id: Option<&'a str>, name: Option<&'a str>) -> Option<CallRef<'a>> {
    (id.is_some() || name.is_some()).then(|| CallRef { id: id.unwrap_or_default(), name })
}

/// Spells strings and floats as pydantic does. Whether an event is fragmented and where it is cut
/// depend on the spelling, and both should be as in a13n.
fn respell(event: &Json<'_>) -> Result<Json<'static>> {
    let mut tree = Node::parse(event.as_str(), ALREADY_CHECKED)?;
    tree.each_node(&mut |node| {
        if let Node::Literal(text) = node
            && text.contains(['.', 'e', 'E'])
            && let Some(float) = text.parse().ok().and_then(serde_json::Number::from_f64)
        {
            *text = float.to_string().into();
        }
    });
    tree.to_json()
}
