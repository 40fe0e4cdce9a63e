//! Tools that are run, answered or deferred.

use super::content::{public_value, result_content};
use super::filter::apply_rule;
use super::parts::{Part, PartEvent, withholds_call};
use super::{Translation, allowlist, read};
use crate::model::Content;
use crate::observer::error::Result;
use crate::observer::processor::HIDDEN_RESULT;
use crate::observer::step::MASKED_TOOL_FAILURE;
use crate::tree::{ALREADY_CHECKED, Node};
use crate::{CallRef, Item, ObserveError};

impl Translation<'_, '_> {
    /// The harness is about to run a call, so its arguments are complete.
    pub(super) fn tool_call(&mut self, kind: &str) -> Result {
        let PartEvent { part, .. } = read(self.body, "event")?;
        let call = part.call()?;
        self.apply_visibility(&part)?;
        if !self.settle_call(call.id, call.name, part.args.as_ref())? && self.is_expected(call.id) {
            self.send_call(call.id, call.name, part.args.as_ref())?;
        }
        self.plan.push(Item::CallEnd { id: call.id })?;
        if part.is_private() {
            return Ok(());
        }
        self.send_filtered(kind, allowlist::CALL_EVENT, &[call])
    }

    pub(super) fn tool_result(&mut self, kind: &str) -> Result {
        let PartEvent { part, .. } = read(self.body, "event")?;
        let (call, failed) = (part.call()?, part.has_failed());
        self.apply_visibility(&part)?;
        // A result that was built without its call has no `ui_visibility`.
        let known_call = self.plan.state.latest_call(self.plan.scope(), call.id);
        let is_redacted = part.is_redacted() || known_call.is_some_and(|(_, it)| it.is_redacted);
        // A failure's text is kept for `on_masked`, unless the client would get it too.
        let is_masked = failed && !self.plan.settings().reveal_tool_failures;
        let value = match is_redacted && !is_masked {
            true => HIDDEN_RESULT.into(),
            false => execution_value(&part)?,
        };
        self.settle_call(call.id, call.name, None)?;
        if failed {
            let shown = match is_masked {
                true => MASKED_TOOL_FAILURE.into(),
                false => public_value(value.clone()),
            };
            let mut event = self.tree()?;
            // The event's own `content` is for the model alone.
            event.replace("content", Node::NULL);
            if let Some(part) = event.get_mut("part") {
                part.replace("content", shown);
            }
            let event = event.to_json()?;
            self.fallback(
                kind,
                &apply_rule(self.plan, &event, allowlist::FAILED_RESULT)?,
                &[call],
            )?;
        }
        let content: Content = result_content(value)?;
        self.plan.push(Item::CallResult { id: call.id, name: call.name, content, failed })
    }

    pub(super) fn deferred_requests(&mut self, kind: &str) -> Result {
        let requests = self.tree()?.take("requests");
        let lists = ["approvals", "calls"].map(|key| match requests.get(key) {
            Some(Node::Array(calls)) => calls.as_slice(),
            _ => &[],
        });
        // An entry is a call, or the model's call together with the one that it leads to.
        let entries = lists.into_iter().flatten();
        let calls = entries.flat_map(|it| [Some(it), it.get("model_call"), it.get("target_call")]);
        let calls = calls.flatten();
        if calls.clone().any(|call| call.text("ui_visibility").is_some_and(withholds_call)) {
            return Ok(());
        }
        let calls = calls.filter_map(|call| {
            Some(CallRef { id: call.text("tool_call_id")?, name: call.text("tool_name") })
        });
        let mut calls: Vec<_> = calls.collect();
        for (id, metadata) in requests.get("metadata").map_or(&[][..], Node::members) {
            calls.extend(declared_name(metadata).map(|name| CallRef { id, name: Some(name) }));
        }
        self.send_filtered(kind, allowlist::DEFERRED_REQUESTS, &calls)
    }

    /// Each answer also comes as a tool result, and these copies may hold media.
    pub(super) fn deferred_results(&mut self, kind: &str) -> Result {
        let results = self.tree()?.take("results");
        let ids = |key| {
            let answers = results.get(key).map_or(&[][..], Node::members);
            Node::Array(answers.iter().map(|(id, _)| Node::String(id.clone())).collect())
        };
        let event = Node::object([
            ("event_kind", kind.into()),
            ("call_ids", ids("calls")),
            ("approval_ids", ids("approvals")),
        ]);
        self.fallback(kind, &event.to_json()?, &[])
    }
}

/// The name under which the client declared a tool, from a deferred call's metadata.
pub(super) fn declared_name<'a>(metadata: &'a Node<'_>) -> Option<&'a str> {
    metadata.get("a13n.harness.client-tool")?.text("declared_name").filter(|name| !name.is_empty())
}

/// What the tool returned, without the media that the harness added for the model.
fn execution_value<'a>(part: &'a Part<'_>) -> Result<Node<'a>> {
    let parse = |json: &'a Option<_>| {
        json.as_ref().map_or(Ok(Node::NULL), |json: &wire_core::Json<'_>| {
            Node::parse(json.as_str(), ALREADY_CHECKED)
        })
    };
    let (content, metadata) = (parse(&part.content)?, parse(&part.metadata)?);
    let Some(marker) = metadata.get("a13n.tool-content") else { return Ok(content) };
    if let (Node::Array(items), Some(Node::Literal(index))) = (content, marker.get("result_index"))
        && let Some(value) = index.parse().ok().and_then(|index| items.into_iter().nth(index))
    {
        return Ok(value);
    }
    Err(ObserveError::unreadable("a tool result's `result_index` is not an index of its content"))
}
