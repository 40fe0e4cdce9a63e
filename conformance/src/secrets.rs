//! Detects credentials and stack traces in text, and redacts them from reports.
//!
//! Detection and redaction share one set of patterns, so a report cannot quote what the checker
//! reports as a leak.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

const REDACTED: &str = "[redacted]";

const KEY: &str = r"
    \b( sk-[\w-]{16,} | [sr]k_(live|test)_\w{12,} | gh[pousr]_\w{20,} | github_pat_\w{20,}
      | xox[abprs]-[\w-]{12,} | hf_\w{30,} | (AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35}\b
      | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\. | Bearer\ [\w.~+/-]{20,} )";
const PRIVATE_KEY: &str = r"-----BEGIN\ [A-Z\ ]*PRIVATE\ KEY";
const URL_WITH_PASSWORD: &str = r#"://[^\s/:@"]*:[^\s/@"]+@"#;
const ASSIGNED_SECRET: &str =
    r#"(?i: (api[_-]?key | secret | password | pwd | token) = ['"]? [^\s&;'"*<\[]{6,} )"#;
const DATABASE_URL: &str =
    r"\b( (postgres(ql)?|mysql|mssql|mongodb|rediss?|amqps?)(\+\w+)?:// | jdbc:\w+: )\S";
/// Python, Rust, Go, then the frames of JavaScript, Java and .NET.
const STACK_TRACE: &str = r#"
    Traceback\ \(most\ recent\ call\ last\) | File\ \\?"[^"]+",\ line\ \d
    | panicked\ at\ \S+:\d | stack\ backtrace: | goroutine\ \d+\ \[
    | \bat\ [^\n]{0,200}\.(m?[jt]sx?|cjs):\d+:\d | \bat\ [\w.$<>]+\(\w+\.(java|kt|scala):\d
    | \.cs:line\ \d"#;
/// The start of a credential that is too short to match because its text was truncated at `…`.
const TRUNCATED_CREDENTIAL: &str = r#"
    ( \b( sk- | [sr]k_(live|test)_ | gh[pousr]_ | github_pat_ | xox[abprs]- | hf_ | AKIA | ASIA
        | AIza | eyJ | Bearer\ ) [\w.~+/-]*
      | ://[^\s/:@"]*:[^\s/@"]*
      | (?i: api[_-]?key | secret | password | pwd | token) = \\?['"]? [^\s&;'"*<\[]*
    ) "? \xE2\x80\xA6"#;

fn compile_any(patterns: &[&str]) -> Regex {
    let mut builder = RegexBuilder::new(&patterns.join("|"));
    builder.unicode(false).ignore_whitespace(true).build().expect("the patterns are valid")
}

/// What is a credential in any context, not only in error text.
static CREDENTIAL: LazyLock<Regex> =
    LazyLock::new(|| compile_any(&[KEY, PRIVATE_KEY, URL_WITH_PASSWORD]));

static LEAK_KINDS: LazyLock<[(&str, Regex); 3]> = LazyLock::new(|| {
    [
        ("a connection string", compile_any(&[URL_WITH_PASSWORD, DATABASE_URL])),
        ("a key or password", compile_any(&[KEY, PRIVATE_KEY, ASSIGNED_SECRET])),
        ("a stack trace", compile_any(&[STACK_TRACE])),
    ]
});

/// Each pattern matches only the start of a leak, so it is extended to the end of the word, the
/// PEM block or the line. A backtick always ends it, because messages quote text in backticks.
static REDACTED_SPANS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let words = [KEY, URL_WITH_PASSWORD, ASSIGNED_SECRET, DATABASE_URL].join("|");
    [
        compile_any(&[&format!(r#"({words}) [^\s"`]*"#), TRUNCATED_CREDENTIAL]),
        compile_any(&[&format!(r"{PRIVATE_KEY} ([^`]*? -----END[A-Z\ ]*----- | [^`]*)")]),
        compile_any(&[&format!(r"({STACK_TRACE}) [^`\n]*")]),
    ]
});

pub(crate) fn contains_credential(text: &str) -> bool {
    CREDENTIAL.is_match(text.as_bytes())
        || to_unescaped(text).is_some_and(|unescaped| CREDENTIAL.is_match(&unescaped))
}

/// Describes the first kind of leak that `text` contains, such as "a stack trace".
pub(crate) fn classify_leak(text: &str) -> Option<&'static str> {
    let unescaped = to_unescaped(text);
    let is_match = |pattern: &Regex| {
        pattern.is_match(text.as_bytes())
            || unescaped.as_ref().is_some_and(|unescaped| pattern.is_match(unescaped))
    };
    LEAK_KINDS.iter().find(|(_, pattern)| is_match(pattern)).map(|(kind, _)| *kind)
}

/// Replaces each key, password, connection string and stack trace in `text` with `[redacted]`.
///
/// It matches what rule LEAK-1 matches, also if that is JSON-escaped, percent-encoded or truncated
/// at `…`. Every [`Report`](crate::Report) applies it to its findings.
///
/// ```
/// let message = wire_conformance::redact_leaks("cannot open postgres://app:example@db/shop twice");
/// assert_eq!(message, "cannot open [redacted] twice");
/// ```
#[must_use]
pub fn redact_leaks(text: &str) -> String {
    let find_spans = |bytes: &[u8]| -> Vec<_> {
        REDACTED_SPANS.iter().flat_map(|it| it.find_iter(bytes)).map(|it| it.range()).collect()
    };
    let mut spans = find_spans(text.as_bytes());
    if let Some(unescaped) = to_unescaped(text) {
        let offsets: Vec<_> =
            unescape(text).map(|(offset, _)| offset).chain([text.len()]).collect();
        spans.extend(find_spans(&unescaped).iter().map(|it| offsets[it.start]..offsets[it.end]));
    }
    redact_spans(text, spans)
}

/// Shortens `text` to `max_characters`, and marks the truncation for [`redact_leaks`].
pub(crate) fn truncate(text: &str, max_characters: usize) -> String {
    match text.char_indices().nth(max_characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Replaces the byte ranges `spans` of `text`, which may be unordered and may overlap.
pub(crate) fn redact_spans(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut output, mut consumed) = (String::new(), 0);
    for span in spans {
        let start = text.floor_char_boundary(span.start);
        if start > consumed || output.is_empty() {
            output.extend([&text[consumed..start], REDACTED]);
        }
        consumed = consumed.max(text.ceil_char_boundary(span.end));
    }
    output + &text[consumed..]
}

/// Returns `None` if `text` has no escape.
fn to_unescaped(text: &str) -> Option<Vec<u8>> {
    memchr::memchr2(b'\\', b'%', text.as_bytes())?;
    Some(unescape(text).map(|(_, byte)| byte).collect())
}

/// The bytes of `text` without any level of backslash escapes, each with its offset in `text`.
/// An escaped control character becomes a space, so that the word after `\n` has its boundary.
fn unescape(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut escape_start = None;
    decode_hex_escapes(text).filter_map(move |(offset, byte)| match (escape_start.take(), byte) {
        (start, b'\\') => {
            escape_start = start.or(Some(offset));
            None
        }
        (Some(start), b'n' | b'r' | b't' | b'b' | b'f' | b'0') => Some((start, b' ')),
        (start, _) => Some((start.unwrap_or(offset), byte)),
    })
}

/// The bytes of `text` with `%XX` and `\u00XX` decoded, each with its offset in `text`.
pub(crate) fn decode_hex_escapes(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let parse_hex = |start| u8::from_str_radix(text.get(start..start + 2)?, 16).ok();
    let mut next_offset = 0;
    std::iter::from_fn(move || {
        let offset = next_offset;
        let (byte, length) = match text.as_bytes()[offset..] {
            [] => return None,
            [b'%', ..] if let Some(byte) = parse_hex(offset + 1) => (byte, 3),
            [b'\\', b'u', b'0', b'0', ..] if let Some(byte) = parse_hex(offset + 4) => (byte, 6),
            [byte, ..] => (byte, 1),
        };
        next_offset += length;
        Some((offset, byte))
    })
}
