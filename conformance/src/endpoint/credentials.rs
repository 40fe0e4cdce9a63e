//! Keeps the request's credentials out of whatever is reported, even if the server echoes them.
//!
//! Any header or query value may be a credential, so all count. Reports are cleaned after the
//! stream is judged, since changing the stream could change the verdict.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::HeaderMap;

use crate::Finding;
use crate::secrets::{decode_hex_escapes, redact_spans};

/// A shorter value, such as the `1` of `?v=1`, would blank out half of every message.
const SHORTEST_SECRET: usize = 4;
/// This much of a long secret is hidden wherever it stands, as in `sk-proj-AbCd…`.
const TELLING_PIECE: usize = 12;
const PUBLIC_HEADERS: [&str; 6] =
    ["accept", "accept-encoding", "accept-language", "content-type", "origin", "user-agent"];
const PUBLIC_WORDS: [&str; 4] = ["true", "false", "bearer", "basic"];

/// The secrets in lower case, as they were given and decoded.
pub(super) struct Credentials(BTreeSet<Vec<u8>>);

impl Credentials {
    pub fn of(url: &Url, headers: &HeaderMap) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut values = Vec::new();

        let (user, password) = (url.username(), url.password().unwrap_or_default());
        if !user.is_empty() || !password.is_empty() {
            let pair = format!("{}:{}", decode(user), decode(password));
            values.extend([decode(user), decode(password), STANDARD.encode(&pair), pair]);
        }
        for item in url.query().unwrap_or_default().split('&') {
            let value = item.split_once('=').map_or(item, |(_, value)| value);
            values.extend([decode(value), decode(&value.replace('+', " "))]);
        }
        for (_, value) in
            headers.iter().filter(|(name, _)| !PUBLIC_HEADERS.contains(&name.as_str()))
        {
            let value = String::from_utf8_lossy(value.as_bytes());
            // A token follows its scheme, and cookies are `name=value` pairs.
            for word in value.split([' ', ';', ',']) {
                values.push(decode(word));
                values
                    .extend(word.split_once('=').map(|(_, value)| decode(value.trim_matches('"'))));
                if let Ok(pair) = STANDARD_NO_PAD.decode(word.trim_end_matches('='))
                    && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
                {
                    values.extend([user.to_owned(), password.to_owned()]);
                }
            }
            values.push(value.into_owned());
        }

        let secrets = values.into_iter().filter(|value| {
            value.len() >= SHORTEST_SECRET && !PUBLIC_WORDS.contains(&value.to_lowercase().as_str())
        });
        Self(secrets.map(|secret| normalize(&secret).map(|(_, byte)| byte).collect()).collect())
    }

    pub fn redact_finding(&self, finding: &mut Finding) {
        finding.redact_with(|text| self.redact(text));
        finding.excerpt.take_if(|excerpt| self.redact(&excerpt.text) != excerpt.text);
    }

    pub fn redact(&self, text: &str) -> String {
        let (mut offsets, bytes): (Vec<_>, Vec<_>) = normalize(text).unzip();
        offsets.push(text.len());
        let spans =
            (0..bytes.len()).map(|at| offsets[at]..offsets[at + self.length_at(&bytes, at)]);
        redact_spans(text, spans.filter(|span| !span.is_empty()).collect())
    }

    /// How much of a secret stands at `start`. Beside a cut in the text, less is enough.
    fn length_at(&self, text: &[u8], start: usize) -> usize {
        let (before, rest) = text.split_at(start);
        let cut = "…".as_bytes();
        let lengths = self.0.iter().flat_map(|secret| {
            (0..secret.len()).map(move |skipped| {
                let length = secret[skipped..].iter().zip(rest).take_while(|(a, b)| a == b).count();
                let has_start = skipped == 0 || before.ends_with(cut);
                let has_end = skipped + length == secret.len()
                    || ["…", "\"…"].iter().any(|cut| rest[length..].starts_with(cut.as_bytes()));
                let telling = length >= TELLING_PIECE || has_start && has_end && length >= 3;
                if telling { length } else { 0 }
            })
        });
        lengths.max().unwrap_or(0)
    }
}

/// The bytes of `text` in lower case with percent and backslash escapes undone, each with its
/// offset in `text`. So a secret is found however a URL, JSON or a message spells it.
fn normalize(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = decode_hex_escapes(text).filter(|(_, byte)| *byte != b'\\');
    bytes.map(|(offset, byte)| match byte {
        b'+' => (offset, b' '),
        // A quoted response body has apostrophes for its backticks.
        b'`' => (offset, b'\''),
        _ => (offset, byte.to_ascii_lowercase()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(text: &str) -> String {
        let url = "http://ada:p%40ss%22word@host/agui?v=1&stream=true&key=k3y%2Fwith+space";
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("authorization", "Bearer sk-0123456789abcdefghij"),
            ("cookie", "theme=x; session=c00kie; other=ba`ck"),
            ("proxy-authorization", "Basic Ym9iOmh1bnRlcjI="),
            ("content-type", "application/json"),
        ] {
            headers.insert(name, value.parse().unwrap());
        }
        Credentials::of(&url.parse().unwrap(), &headers).redact(text)
    }

    #[test]
    fn redacts_every_spelling() {
        for echo in [
            "sk-0123456789abcdefghij",
            "Bearer SK-0123456789ABCDEFGHIJ",
            "sk-0123456789a",
            "p@ss\"word",
            r#"p\u0040ss\\\"word"#,
            "p%40ss%22word",
            "YWRhOnBAc3Mid29yZA==",
            "k3y/with space",
            r"k3y\/with+space",
            "k3y%2fwith%20space",
            "c00kie",
            "ba'ck",
            "hunter2",
        ] {
            assert_eq!(redact(&format!("é <{echo}> é")), "é <[redacted]> é", "{echo}");
        }
    }

    #[test]
    fn redacts_truncated_credentials() {
        assert_eq!(redact("…efghij and sk-01…"), "…[redacted] and [redacted]…");
    }

    #[test]
    fn leaves_ordinary_words() {
        let text = "event 1 is true; send a Bearer token as application/json, 100% of 潮汐…";
        assert_eq!(redact(text), text);
    }
}
