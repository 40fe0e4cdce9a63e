//! The harness's own events: lifecycle, delegation, usage and tool extras.

use std::borrow::Cow;
use std::collections::HashSet;

use wire_core::{Json, PublicError, WireValue};

use super::ending::Usage;
use super::filter::apply_rule;
use super::{Translation, allowlist, call_ref, read, text_of};
use crate::observer::error::Result;
use crate::tree::{ALREADY_CHECKED, Node, member};
use crate::{Item, ObserveError};

#[derive(WireValue)]
#[wire(decode)]
struct Extension<'a> {
    schema_version: Option<Json<'a>>,
    kind: Cow<'a, str>,
    #[wire(default)]
    payload: Json<'a>,
}

#[derive(WireValue)]
#[wire(decode)]
struct Delegation<'a> {
    action: Action,
    subagent: Cow<'a, str>,
    status: Cow<'a, str>,
    parent_run_id: Cow<'a, str>,
    parent_tool_call_id: Option<Cow<'a, str>>,
    child_run_id: Option<Cow<'a, str>>,
}

#[derive(PartialEq, WireValue)]
#[wire(decode)]
enum Action {
    Started,
    Completed,
    Failed,
}

#[derive(WireValue)]
#[wire(decode)]
struct UsageReport<'a> {
    #[wire(default)]
    records: Vec<UsageRecord<'a>>,
}

#[derive(WireValue)]
#[wire(decode)]
struct UsageRecord<'a> {
    record_id: Option<Cow<'a, str>>,
    /// Absent in the record of a provider's receipt.
    request_usage: Option<Usage<'a>>,
}

impl Translation<'_, '_> {
    pub(super) fn extension(&mut self) -> Result {
        let Extension { kind, payload, .. } = read(self.body, "event")?;
        let mut name = format!("a13n.harness.{kind}");
        let mut payload_type = text_of(&payload, "type");
        match (&*kind, payload_type.as_deref()) {
            ("lifecycle", Some("run_started")) => return self.plan.push(Item::Start),
            ("lifecycle", Some("model_request_started")) => self.start_request(&payload),
            ("delegation", Some("inline_delegation")) => self.delegation(&payload)?,
            ("usage", Some("usage_report")) => self.usage_report(&payload)?,
            ("tool", _) => {
                if let Some(extra) = extra_name(&payload)? {
                    name.extend([".", &extra]);
                    payload_type = Some("tool_extra".into());
                }
            }
            _ => {}
        }
        let rule = allowlist::for_extension(&kind, payload_type.as_deref());
        let event = apply_rule(self.plan, self.body, rule)?;
        let names_a_call = payload.as_str().contains(r#""tool_"#);
        let text = |key| names_a_call.then(|| text_of(&payload, key)).flatten();
        let (id, tool) = (text("tool_call_id"), text("tool_name"));
        self.custom(&name, &event, None, call_ref(id.as_deref(), tool.as_deref()).as_slice())
    }

    /// Open parts stay open: steering can announce a request before the last one's parts end.
    fn start_request(&mut self, payload: &Json<'_>) {
        if let Some(index) =
            member(payload.as_str(), "request_index").and_then(|it| it.parse().ok())
        {
            self.plan.state.update_agent(self.plan.scope(), |agent| agent.response = index);
        }
    }

    fn delegation(&mut self, payload: &Json<'_>) -> Result {
        let delegation: Delegation<'_> = read(payload, "event.payload")?;
        let (name, status) = (&*delegation.subagent, &*delegation.status);
        let id = match (&delegation.child_run_id, &delegation.action) {
            _ if !self.plan.settings().takes_children => return Ok(()),
            (Some(id), _) => id,
            // It failed before there was a child, so the report is nobody's.
            (None, Action::Failed) => return self.plan.within(None),
            (None, _) => {
                return Err(ObserveError::unreadable("a delegation has no `child_run_id`"));
            }
        };
        if delegation.action == Action::Completed {
            self.plan.within(Some(id))?;
            self.abandon_earlier_calls(&HashSet::new())?;
        }
        self.plan.within(Some(&delegation.parent_run_id))?;
        self.plan.push(match delegation.action {
            Action::Started => {
                Item::ChildStart { id, name, call: delegation.parent_tool_call_id.as_deref() }
            }
            Action::Completed => Item::ChildEnd { id, name, error: None },
            Action::Failed => {
                let message = format!("Inline delegation {status}.");
                let error = Some(PublicError::new(status.to_owned(), message));
                Item::ChildEnd { id, name, error }
            }
        })?;
        self.plan.origin(&self.head.thread_id, &self.head.run_id, self.head.sequence)
    }

    /// A root's result counts only its own tokens, and a child's result rarely reaches the stream.
    /// A record can be reported again with newer counts.
    fn usage_report(&mut self, payload: &Json<'_>) -> Result {
        // A report that has another shape is still passed on, and is no reason to fail the run.
        let Ok(report) = read::<UsageReport<'_>>(payload, "event.payload") else { return Ok(()) };
        for record in report.records {
            if let Some(usage) = record.request_usage.and_then(|usage| usage.known()) {
                self.plan.push(Item::Usage { id: record.record_id.as_deref(), usage })?;
            }
        }
        Ok(())
    }
}

/// The name of a `tool_extra` payload, if the payload is all that the harness requires of one.
fn extra_name(payload: &Json<'_>) -> Result<Option<String>> {
    const TEXTS: [&str; 4] = ["tool_call_id", "tool_name", "tool_id", "name"];
    let payload = Node::parse(payload.as_str(), ALREADY_CHECKED)?;
    let is_short = |text: &str| (1..=256).contains(&text.chars().count());
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    let is_valid = TEXTS.iter().all(|key| payload.text(key).is_some_and(is_short))
        && payload.get("value").is_some()
        && payload.members().iter().all(|(key, value)| match &**key {
            "type" => value.as_str() == Some("tool_extra"),
            key => key == "value" || TEXTS.contains(&key),
        });
    let name = payload.text("name").filter(|name| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.split(['.', '_', '-']).all(is_word)
    });
    Ok(name.filter(|_| is_valid).map(str::to_owned))
}
