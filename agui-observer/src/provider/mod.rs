//! Free-form objects of a model provider: their error text, media and tool calls.

mod errors;
mod media;
mod tools;

pub(crate) use self::errors::{is_failure, is_identifier, mask_raw_errors};
pub(crate) use self::media::omit_raw_media;
pub(crate) use self::tools::{ProviderCall, find_mcp_call, find_tool_calls};

/// Converts a key or type name to snake case, so that `isError`, `IS-ERROR` and `is_error` match.
fn to_snake_case(name: &str) -> String {
    let (mut output, mut follows_lowercase) = (String::with_capacity(name.len()), false);
    for character in name.chars() {
        if follows_lowercase && character.is_ascii_uppercase() {
            output.push('_');
        }
        follows_lowercase = character.is_ascii_lowercase() || character.is_ascii_digit();
        output.push(if character.is_alphanumeric() { character.to_ascii_lowercase() } else { '_' });
    }
    output
}
