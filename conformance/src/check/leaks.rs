//! Recognises text that should have stayed on the server.

use agui_observer::marks;
use agui_observer::model::{Content, Event, MessageBody};

use super::{Finding, Rule};
use crate::secrets::{classify_leak, contains_credential};

/// No finding quotes the text that it is about.
pub(super) fn check(event: &Event<'_>, report: &mut impl FnMut(Finding)) {
    let mut error_text = |path: &str, text: &str| {
        if let Some(what) = classify_leak(text) {
            let finding = Finding::new(Rule::Leak1, format!("error text seems to hold {what}"));
            report(finding.at_path(path).with_hint("log the error, and send a fixed sentence"));
        }
    };
    let mut failure = |message: &str| {
        error_text("message", message);
        event.base().raw_event.iter().for_each(|raw| error_text("rawEvent", raw.as_str()));
    };
    match event {
        Event::RunError(e) => failure(&e.message),
        Event::SubagentError(e) => failure(&e.message),
        Event::ToolCallResult(e) if marks::is_failed(event) => {
            if let Content::Text(text) = &e.content {
                error_text("content", text);
            }
        }
        Event::MessagesSnapshot(e) => {
            for (index, message) in e.messages.iter().enumerate() {
                if let MessageBody::Tool { error: Some(error), .. } = &message.body {
                    error_text(&format!("messages[{index}].error"), error);
                }
            }
            shared("messages", &wire_core::to_string(e).unwrap_or_default(), report);
        }
        Event::StateSnapshot(e) => shared("snapshot", e.snapshot.as_str(), report),
        Event::StateDelta(e) => {
            shared("delta", &wire_core::to_string(e).unwrap_or_default(), report)
        }
        _ => {}
    }
}

fn shared(field: &str, json: &str, report: &mut impl FnMut(Finding)) {
    if contains_credential(json) {
        let finding =
            Finding::new(Rule::State5, format!("`{field}` seems to hold a key or password"));
        report(
            finding.at_path(field).with_hint("the client holds this, and sends it back each run"),
        );
    }
}
