//! Who may connect. No message from here holds a token.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use wire_serve::Tokens;

use crate::input::read_text;
use crate::status::input_fault;

/// Makes a token for the one subject `local`.
pub fn make() -> Result<(Tokens, String)> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).context("cannot make a token")?;
    let token = format!("{:032x}", u128::from_be_bytes(bytes));
    Ok((Tokens::new([("local", token.as_str())]), token))
}

pub fn read(path: &Path) -> Result<Tokens> {
    let text = read_text(path).context("tokens file")?;
    let fault = |cause| input_fault(format!("tokens file {}: {cause}", path.display()));
    parse(&text).map(Tokens::new).map_err(fault)
}

fn parse(text: &str) -> Result<Vec<(&str, &str)>, String> {
    let mut owners = HashMap::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let fault = |cause: &str| Err(format!("line {number}: {cause}"));
        // Files that were joined have a byte order mark in the middle.
        let words = line.trim_start_matches('\u{feff}').split_whitespace();
        let (subject, token) = match Vec::from_iter(words.take_while(|w| !w.starts_with('#')))[..] {
            [] => continue,
            [subject, token] => (subject, token),
            [_] => {
                return fault("expected `SUBJECT TOKEN`, with a space between, but found one word");
            }
            _ => {
                return fault(
                    "expected `SUBJECT TOKEN`, but found more words; neither may hold a space",
                );
            }
        };
        if subject.eq_ignore_ascii_case("subject") && token.eq_ignore_ascii_case("token") {
            continue; // A heading must not let in whoever guesses it.
        }
        if [subject, token].iter().any(|word| word.starts_with(['"', '\'']) || word.contains('"')) {
            return fault("write the subject and the token without quotes");
        }
        if subject.contains(char::is_control) || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return fault("a token must be printable ASCII, and a subject printable text");
        }
        let (owner, first) = *owners.entry(token).or_insert((subject, number));
        if owner != subject {
            return fault(&format!("line {first} gives the same token to another subject"));
        }
    }
    if owners.is_empty() {
        return Err("it has no token; add a line `SUBJECT TOKEN`".to_owned());
    }
    Ok(owners.into_iter().map(|(token, (subject, _))| (subject, token)).collect())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn layout_does_not_matter() {
        for text in [
            "ada a#1\nzoë b2\n",
            "ada a#1\r\nzoë b2",
            "ada a#1\rzoë b2\r",
            "\n# staff\n  ada\ta#1  # rotated in May\n\n\u{feff}zoë\u{a0}b2 \nzoë b2\n",
            "SUBJECT TOKEN\nada a#1\nzoë b2\n",
        ] {
            let mut pairs = parse(text).unwrap();
            pairs.sort();
            assert_eq!(pairs, [("ada", "a#1"), ("zoë", "b2")], "{text:?}");
        }
    }

    #[test]
    fn a_fault_names_its_line_and_never_the_token() {
        for (text, expected) in [
            ("ada a1\r\n\r\nbob,s3cret", "line 3: expected `SUBJECT TOKEN`, with a space"),
            ("Ada L s3cret", "line 1: expected `SUBJECT TOKEN`, but found more"),
            ("\"ada s3cret\"", "line 1: write the subject and the token without quotes"),
            ("ada 's3cret'", "line 1: write the subject and the token without quotes"),
            ("ada s3cret\u{200b}", "line 1: a token must be printable ASCII"),
            ("ada s3cret\nbob s3cret", "line 2: line 1 gives the same token to another"),
            ("# ada s3cret", "it has no token"),
        ] {
            let fault = parse(text).unwrap_err();
            assert!(fault.starts_with(expected) && !fault.contains("s3cret"), "{fault}");
        }
    }
}
