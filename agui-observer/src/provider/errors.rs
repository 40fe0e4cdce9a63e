//! Masks error text, which is recognized by its key, by the object that contains it, or by its format.

use wire_core::{Limits, PublicError};

use super::to_snake_case;
use crate::tree::Node;

const MAX_IDENTIFIER_BYTES: usize = 128;
/// How many levels of JSON inside a string are parsed. Each level parses the same bytes again.
const MAX_EMBEDDING_DEPTH: u8 = 3;
/// A key or type name that contains one of these denotes an error.
const ERROR_SUBSTRINGS: [&str; 9] = [
    "error",
    "errmsg",
    "exception",
    "fail",
    "traceback",
    "backtrace",
    "stacktrace",
    "stderr",
    "crash",
];
/// So does one that contains one of these as a whole word.
const ERROR_WORDS: [&str; 7] = ["exc", "excinfo", "stack", "tb", "fault", "panic", "fatal"];
/// Further values of a status or log level that denote a failure.
const FAILED_STATUSES: [&str; 9] = [
    "timeout",
    "timed_out",
    "deadline",
    "abort",
    "reject",
    "denied",
    "invalid",
    "unavailable",
    "critical",
];

/// Masks the error text in the value `node` of a member or event type called `name`, and passes each
/// masked string to `report`. Types, names, ids and codes are kept.
pub(crate) fn mask_raw_errors(name: &str, node: &mut Node<'_>, report: &mut impl FnMut(&str)) {
    Masker { report, embedding_depth: 0 }.mask_node(node, is_error_name(&to_snake_case(name)));
}

struct Masker<'a> {
    report: &'a mut dyn FnMut(&str),
    /// How many strings enclose the node.
    embedding_depth: u8,
}

impl Masker<'_> {
    fn mask_node(&mut self, node: &mut Node<'_>, in_error: bool) {
        let in_error = in_error || is_failure(node);
        match node {
            Node::String(text) if text.is_empty() || *text == PublicError::MASKED.message => {}
            Node::String(text) if in_error || is_stack_trace(text) => {
                (self.report)(text);
                *text = PublicError::MASKED.message;
            }
            Node::String(text) => {
                if let Some(masked) = self.mask_embedded_json(text) {
                    *text = masked.into();
                }
            }
            Node::Object(members) => {
                let has_error = members.iter().any(|(key, value)| is_error_member(key, value));
                let may_be_call = !in_error && members.iter().any(|(key, _)| key == "name");
                members.retain_mut(|(key, value)| {
                    // An error can use its text as a key.
                    if in_error && !is_identifier(key) {
                        (self.report)(key);
                        return false;
                    }
                    let key = to_snake_case(key);
                    // The model writes a call's arguments, which may mention errors.
                    let is_kept = may_be_call && matches!(&*key, "arguments" | "args" | "input")
                        || is_label(&key) && value.as_str().is_some_and(is_identifier);
                    if !is_kept {
                        let is_error = is_error_name(&key) || has_error && is_explanation(&key);
                        self.mask_node(value, in_error || is_error);
                    }
                    true
                });
            }
            _ => node.each_child(|item| self.mask_node(item, in_error)),
        }
    }

    /// Providers pass on an MCP server's result as JSON in a string.
    fn mask_embedded_json(&mut self, text: &str) -> Option<String> {
        if self.embedding_depth == MAX_EMBEDDING_DEPTH || !text.trim_start().starts_with(['{', '['])
        {
            return None;
        }
        let (mut node, mut is_changed) = (Node::parse(text, Limits::DEFAULT).ok()?, false);
        let embedding_depth = self.embedding_depth + 1;
        let report = &mut |text: &str| {
            is_changed = true;
            (self.report)(text);
        };
        Masker { report, embedding_depth }.mask_node(&mut node, false);
        is_changed.then(|| node.to_text().unwrap_or_default())
    }
}

/// Whether `node` is an object with a type, flag, status or exit code that denotes a failure.
pub(crate) fn is_failure(node: &Node<'_>) -> bool {
    node.members().iter().any(|(key, value)| {
        let (Node::String(value) | Node::Literal(value)) = value else { return false };
        if value.len() > MAX_IDENTIFIER_BYTES {
            return false;
        }
        let (key, number) = (to_snake_case(key), value.parse::<i64>().ok());
        let is_true = value.eq_ignore_ascii_case("true") || number == Some(1);
        match key.trim_prefix("is_").trim_prefix("has_") {
            "type" | "subtype" | "kind" | "event" | "object" | "stop_reason" | "finish_reason" => {
                is_error_name(&to_snake_case(value))
            }
            "success" | "succeeded" | "successful" | "ok" => value.eq_ignore_ascii_case("false"),
            "exit_code" | "exitcode" | "exit_status" | "return_code" | "returncode" => {
                number.is_some_and(|code| code != 0)
            }
            "status" | "status_code" | "statuscode" | "http_status" | "state" | "outcome"
            | "level" | "severity" => {
                let status = to_snake_case(value);
                number.is_some_and(|code| code >= 400)
                    || is_error_name(&status)
                    || FAILED_STATUSES.iter().any(|word| status.contains(word))
            }
            "error" | "iserror" | "errored" | "failed" | "failure" | "exception" => is_true,
            _ => false,
        }
    })
}

/// Whether `text` has the format of a code or id, as opposed to a sentence, path or URL.
pub(crate) fn is_identifier(text: &str) -> bool {
    text.len() <= MAX_IDENTIFIER_BYTES
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn is_error_name(snake_case: &str) -> bool {
    ERROR_SUBSTRINGS.iter().any(|substring| snake_case.contains(substring))
        || snake_case.split('_').any(|word| {
            word.starts_with("err") || word.ends_with("err") || ERROR_WORDS.contains(&word)
        })
}

/// Whether the member `key` is an error, or the code of one as in HTTP, gRPC and JSON-RPC.
fn is_error_member(key: &str, value: &Node<'_>) -> bool {
    match (&*to_snake_case(key), value) {
        ("code", Node::Literal(code)) => {
            code.parse().is_ok_and(|code| !matches!(code, 0 | 100..400))
        }
        ("code", Node::String(code)) => is_identifier(code) && is_error_name(&to_snake_case(code)),
        (key, _) => is_set(value) && is_error_name(key),
    }
}

/// Whether a key denotes a name or code that a client can act on.
fn is_label(key: &str) -> bool {
    matches!(
        key,
        "provider"
            | "model"
            | "role"
            | "event"
            | "object"
            | "outcome"
            | "state"
            | "level"
            | "subtype"
            | "stop_reason"
            | "finish_reason"
    ) || matches!(get_last_word(key), "type" | "kind" | "name" | "id" | "code" | "status")
}

/// Whether a key, next to an error member, may denote text about that error.
fn is_explanation(key: &str) -> bool {
    matches!(
        get_last_word(key),
        "message"
            | "msg"
            | "detail"
            | "details"
            | "description"
            | "reason"
            | "cause"
            | "trace"
            | "body"
            | "hint"
            | "text"
            | "content"
            | "output"
    )
}

fn get_last_word(snake_case: &str) -> &str {
    snake_case.rsplit('_').next().unwrap_or_default()
}

fn is_set(value: &Node<'_>) -> bool {
    match value {
        Node::Literal(text) => !matches!(&**text, "null" | "false" | "0"),
        Node::String(text) => !text.is_empty(),
        Node::Array(items) => !items.is_empty(),
        Node::Object(members) => !members.is_empty(),
    }
}

/// Recognizes the stack traces of Python, Rust, Go, JavaScript, Java and .NET.
fn is_stack_trace(text: &str) -> bool {
    let is_frame = |line: &str| {
        line.starts_with([' ', '\t'])
            && line.trim_start().starts_with("at ")
            && line.contains(':')
            && line.trim_suffix(')').ends_with(|last: char| last.is_ascii_digit())
    };
    ["Traceback (most recent call last)", " panicked at ", " [running]:\n"]
        .iter()
        .any(|marker| text.contains(marker))
        || text.lines().any(is_frame)
}
