//! Foreign text made safe for a terminal or a report.

use std::fmt;

/// Displays foreign text with everything escaped that could steer a terminal or reorder a line.
///
/// Control characters, bidirectional overrides and the two characters that XML forbids come out
/// as `\u{1b}`. All other text, right-to-left scripts and joined emoji included, is unchanged.
///
/// ```
/// use agui_observer::render::Printable;
///
/// assert_eq!(Printable::line("a\x1b[2J\nb").to_string(), r"a\u{1b}[2J\nb");
/// assert_eq!(Printable::lines("a\x07\nb").to_string(), "a\\u{7}\nb");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a> {
    text: &'a str,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Line,
    Lines,
    Json,
}

impl<'a> Printable<'a> {
    /// Text that must stay on one line: line breaks and tabs are escaped too.
    pub fn line(text: &'a str) -> Self {
        Self { text, form: Form::Line }
    }

    /// Text that keeps its line feeds and tabs.
    pub fn lines(text: &'a str) -> Self {
        Self { text, form: Form::Lines }
    }

    /// A JSON document, which keeps its value: the escapes are JSON's own, such as `\u202e`.
    pub fn json(text: &'a str) -> Self {
        Self { text, form: Form::Json }
    }

    fn must_escape(&self, character: char) -> bool {
        match character {
            '\n' | '\t' => self.form == Form::Line,
            '\r' => self.form != Form::Json,
            // Line and paragraph separators, then bidirectional embeddings, overrides and isolates.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            // Bidirectional marks.
            '\u{61c}' | '\u{200e}' | '\u{200f}' => true,
            '\u{fffe}' | '\u{ffff}' => true,
            _ => character.is_control(),
        }
    }
}

/// Whether a character that must be escaped can begin with `byte`.
fn is_suspect(byte: u8) -> bool {
    (byte < b' ') | matches!(byte, 0x7f | 0xc2 | 0xd8 | 0xe2 | 0xef)
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BLOCK: usize = 32;
        let mut written = 0;
        for (index, block) in self.text.as_bytes().chunks(BLOCK).enumerate() {
            // With no early exit, a whole block is tested in a few vector instructions.
            if !block.iter().fold(false, |found, &byte| found | is_suspect(byte)) {
                continue;
            }
            for (at, _) in (index * BLOCK..).zip(block).filter(|(_, byte)| is_suspect(**byte)) {
                let character = self.text[at..].chars().next().filter(|c| self.must_escape(*c));
                let Some(character) = character else { continue };
                out.write_str(&self.text[written..at])?;
                match self.form {
                    Form::Json => write!(out, "\\u{:04x}", u32::from(character))?,
                    _ => write!(out, "{}", character.escape_default())?,
                }
                written = at + character.len_utf8();
            }
        }
        out.write_str(&self.text[written..])
    }
}

#[cfg(test)]
mod tests {
    use super::Printable;

    #[test]
    fn escapes_what_steers_a_terminal() {
        let text = "\x1b]0;title\x07 \u{9b}31m \r \x7f \u{202e}txt \u{2066} \0 \u{ffff}";
        assert_eq!(
            Printable::lines(text).to_string(),
            r"\u{1b}]0;title\u{7} \u{9b}31m \r \u{7f} \u{202e}txt \u{2066} \u{0} \u{ffff}"
        );
    }

    #[test]
    fn the_quick_test_misses_no_character() {
        for character in (char::MIN..=char::MAX).filter(|c| Printable::line("").must_escape(*c)) {
            assert!(super::is_suspect(character.to_string().as_bytes()[0]), "{character:?}");
        }
    }

    #[test]
    fn json_keeps_its_value() {
        let value = serde_json::json!({"a\u{202e}": ["\u{9b}2J\x7f\x1b\r", "\\\u{2066}"]});
        let printable = Printable::json(&format!("{value:#}")).to_string();
        assert!(printable.chars().all(|c| c == '\n' || matches!(c, ' '..='~')), "{printable}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&printable).unwrap(), value);
    }

    #[test]
    fn leaves_every_script_alone() {
        let text = "שלום مرحبا 你好 👩‍👩‍👧 e\u{301} \"quoted\" back\\slash";
        assert_eq!(Printable::line(text).to_string(), text);
    }
}
