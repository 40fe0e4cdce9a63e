//! Finds the tool calls in a provider's objects, so that processors can tell whose they are.
//!
//! Only the first event of a call names its tool. Later ones refer to it by id or block index.

use std::borrow::Cow;

use wire_core::{Json, Reader};

use super::to_snake_case;
use crate::observer::state::Id;
use crate::observer::table::Key;
use crate::tree::Node;
use crate::{CallRef, Plan};

/// The keys under which an event refers to a call.
const REFERENCE_KEYS: [&str; 4] = ["tool_use_id", "tool_call_id", "call_id", "item_id"];
/// An object with a `name` and one of these is a call or its result.
const PAYLOAD_KEYS: [&str; 6] = ["input", "args", "arguments", "output", "result", "response"];

pub(crate) struct ProviderCall {
    id: Id,
    /// `None` if the tool is unknown, in which case it may be any.
    name: Option<Id>,
}

impl ProviderCall {
    pub fn to_reference(&self) -> CallRef<'_> {
        CallRef { id: &self.id, name: self.name.as_deref() }
    }
}

/// The calls whose arguments or results `event`, of type `type_name`, may contain.
pub(crate) fn find_tool_calls(
    plan: &mut Plan<'_>,
    type_name: &str,
    event: &Node<'_>,
) -> Vec<ProviderCall> {
    let mut calls = Vec::new();
    if plan.settings().processors.is_empty() {
        return calls;
    }
    collect_calls(plan, type_name, event, &mut calls);
    if let (Some(Node::Literal(index)), [call]) = (event.get("index"), &mut *calls)
        && let Ok(index) = index.parse()
    {
        let key = Key::number(plan.scope(), index);
        match &call.name {
            Some(name) => plan.state.provider_tools.put(key, name.clone()),
            None if call.id.is_empty() => call.name = plan.state.provider_tools.get(key).cloned(),
            None => {}
        }
    }
    calls
}

/// `key` is the member or event type whose value is `node`.
fn collect_calls(plan: &mut Plan<'_>, key: &str, node: &Node<'_>, calls: &mut Vec<ProviderCall>) {
    let members = match node {
        Node::Object(members) => members,
        Node::Array(items) => {
            return items.iter().for_each(|item| collect_calls(plan, key, item, calls));
        }
        _ => return,
    };
    let label = to_snake_case(node.text("type").or(node.text("kind")).unwrap_or(key));
    let (is_call, builtin) = classify_label(&label);
    // `item_id` also refers to messages.
    let mut references = REFERENCE_KEYS.iter().filter(|key| is_call || **key != "item_id");
    let reference = references.find_map(|key| node.text(key));
    let ids = [reference, node.text("id").filter(|_| is_call)];
    let ids = ids.into_iter().flatten().filter(|id| !id.is_empty());

    let has_payload = || PAYLOAD_KEYS.iter().any(|key| node.get(key).is_some());
    let name = node.text("name").filter(|_| is_call || reference.is_some() || has_payload());
    let name = node.text("tool_name").or(node.text("toolName")).or(name).map(Id::from);
    let (scope, names) = (plan.scope(), &mut plan.state.provider_tools);
    let name = name.or_else(|| ids.clone().find_map(|id| names.get(Key::name(scope, id)).cloned()));

    let call_count = calls.len();
    if name.is_none() && reference.is_none() {
        members.iter().for_each(|(key, value)| collect_calls(plan, key, value, calls));
        if !is_call || calls.len() > call_count && builtin.is_none() {
            return;
        }
    }
    let name = name.or(builtin.map(Id::from));
    if let Some(name) = &name {
        ids.clone()
            .for_each(|id| plan.state.provider_tools.put(Key::name(scope, id), name.clone()));
    }
    calls.push(ProviderCall { id: ids.into_iter().next().unwrap_or_default().into(), name });
}

/// Returns whether a type denotes part of a call, and the built-in tool that it implies, if any.
fn classify_label(label: &str) -> (bool, Option<&str>) {
    let label = label.trim_prefix("response_");
    let tool = match label {
        // Gemini.
        "executable_code" | "code_execution_result" => Some("code_execution"),
        "grounding_metadata" => Some("google_search"),
        "url_context_metadata" => Some("url_context"),
        "function_response" | "tool_response" => None,
        // Anthropic and OpenAI.
        "input_json_delta" | "mcp_approval_request" => None,
        _ => {
            let suffixes = ["_tool_result", "_tool_use", "_result_location", "_call"];
            let prefix = suffixes.iter().find_map(|suffix| Some(label.split_once(suffix)?.0));
            if prefix.is_none() && !matches!(label, "tool_use" | "tool_result") {
                return (false, None);
            }
            prefix.filter(|prefix| {
                !matches!(*prefix, "function" | "mcp" | "server") && !prefix.ends_with("tool")
            })
        }
    };
    (true, tool)
}

/// pydantic-ai names a provider's call to an MCP server `mcp_server:SERVER`, and puts the tool's
/// name at the start of the arguments. Returns that inner call.
pub(crate) fn find_mcp_call(
    plan: &mut Plan<'_>,
    call: Option<&CallRef<'_>>,
    arguments: Option<&Json<'_>>,
) -> Option<ProviderCall> {
    let call = call.filter(|call| call.name.is_some_and(|name| name.starts_with("mcp_server:")))?;
    let key = Key::name(plan.scope(), call.id);
    let text =
        arguments.map(|json| json.as_text().unwrap_or(json.as_str().into())).unwrap_or_default();
    // The text may be incomplete JSON, and the tool's own arguments may have a `tool_name` too.
    let header = text.split(r#""tool_args""#).next().filter(|text| text.contains(r#""action""#));
    if plan.state.provider_tools.get(key).is_none()
        && let Some((_, rest)) = header.and_then(|header| header.split_once(r#""tool_name":"#))
        && let Ok(name) = Reader::new(rest).value::<Cow<'_, str>>()
    {
        plan.state.provider_tools.put(key, name.into());
    }
    // With the call's id, an unknown name would resolve to the server's.
    Some(ProviderCall { id: "".into(), name: plan.state.provider_tools.get(key).cloned() })
}
