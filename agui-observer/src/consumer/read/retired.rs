//! Translates the deprecated `THINKING_*` events into `REASONING_*` events.

use serde_json::Value;
use wire_core::Reader;

use crate::consumer::Rule;
use crate::consumer::sink::Out;
use crate::tree::ALREADY_CHECKED;

/// The ids given to the open `THINKING_*` span and message, which carry none.
#[derive(Debug, Default)]
pub struct Thinking {
    span: String,
    message: String,
    /// Message ids outlive the stream, so the made-up ones contain the run's.
    run_id: String,
}

impl Thinking {
    pub fn in_run(run_id: &str) -> Self {
        // Each made-up id repeats it, so a long one would multiply.
        let run_id = run_id[..run_id.floor_char_boundary(256)].to_owned();
        Self { run_id, ..Self::default() }
    }

    /// The text of the event that replaces this one, if its type is retired.
    pub fn translate(&mut self, type_name: &str, json: &str, out: &mut Out<'_>) -> Option<String> {
        let (replacement, id) = match type_name {
            "THINKING_START" => ("REASONING_START", &mut self.span),
            "THINKING_END" => ("REASONING_END", &mut self.span),
            "THINKING_TEXT_MESSAGE_START" => ("REASONING_MESSAGE_START", &mut self.message),
            "THINKING_TEXT_MESSAGE_CONTENT" => ("REASONING_MESSAGE_CONTENT", &mut self.message),
            "THINKING_TEXT_MESSAGE_END" => ("REASONING_MESSAGE_END", &mut self.message),
            _ => return None,
        };
        if id.is_empty() {
            *id = format!("{}-thinking-{}", self.run_id, out.at.event);
        }
        let mut event = format!(r#"{{"type":"{replacement}","messageId":{}"#, Value::from(&**id));
        if replacement == "REASONING_MESSAGE_START" {
            event += r#","role":"reasoning""#;
        } else if replacement.ends_with("END") {
            id.clear();
        }
        // The other members pass as text, so that the usual stages judge them as they were sent.
        let mut titled = false;
        let copied = Reader::new(json).limits(ALREADY_CHECKED).object(|key, reader| {
            let value = reader.skip()?;
            titled |= key == "title";
            if !matches!(&*key, "type" | "messageId" | "role" | "title") {
                event += &format!(",{}:{value}", Value::from(key));
            }
            Ok(())
        });
        copied.ok()?;

        let fault = Rule::Proc14.error("THINKING_* events are retired").path("type");
        let lost = if titled { ", which has no place for the title" } else { "" };
        out.fault(fault.hint(format!("{type_name} is read as {replacement}{lost}")));
        Some(event + "}")
    }
}
