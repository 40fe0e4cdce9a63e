//! Explains a rejected harness line to the host.

use wire_core::{Json, PublicError};

use super::failure::Failure;
use crate::limits::admitted;
use crate::log::Redactor;

const EXCERPT_CHARS: usize = 80;
/// How much of the text before a syntax error its excerpt shows.
const CONTEXT_BYTES: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error("line {number} of the harness's output, at `{excerpt}`{hint}")]
struct InvalidLine {
    number: u64,
    excerpt: String,
    hint: &'static str,
    #[source]
    cause: Failure,
}

/// Adds the line's `number`, an excerpt and a hint to `cause`, unless that is for the client.
#[cold]
pub(super) fn describe_failure(
    line: &str,
    number: u64,
    cause: Failure,
    redactor: &Redactor,
) -> Failure {
    if cause.is::<PublicError>() {
        return cause;
    }
    // Redacted first, as the host's hook would not recognise a truncated secret.
    let line = redactor.apply(line.trim());
    let error_offset = admitted(&line).document::<Json<'_>>().err().map(|error| error.offset());
    let offset = line.floor_char_boundary(error_offset.unwrap_or(0));
    let rest = line[offset..].trim_prefix('-');
    let hint = if !line.starts_with('{') || error_offset.is_some() && line.starts_with("{'") {
        " (stdout is only for events, as JSON; print other text to stderr)"
    } else if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        " (JSON has no NaN or Infinity; write null or a string instead)"
    } else if error_offset == Some(line.len()) {
        " (write each event whole on one line, with no indentation)"
    } else {
        ""
    };
    let start = line.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES));
    let excerpt = line[start..].chars().take(EXCERPT_CHARS).collect();
    Box::new(InvalidLine { number, excerpt, hint, cause })
}
