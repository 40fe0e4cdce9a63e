//! One-line forms of long things.

use std::fmt;

use wire_core::Json;

use super::Printable;
use crate::model::{Content, Part, TokenUsage};

/// How much of arguments, results and descriptions is shown.
pub(super) const DETAIL_CHARACTERS: usize = 100;

/// The start of foreign text, safe and on one line.
pub(super) struct Preview(String);

impl Preview {
    pub fn new(text: &str, characters: usize) -> Self {
        let mut after_space = false;
        let mut rest = text.trim().chars().filter_map(|character| {
            let follows_space = std::mem::replace(&mut after_space, character.is_whitespace());
            if after_space { (!follows_space).then_some(' ') } else { Some(character) }
        });
        let mut start: String = rest.by_ref().take(characters).collect();
        if rest.next().is_some() {
            start.push('…');
        }
        Self(start)
    }

    pub fn detail(text: &str) -> String {
        Self::new(text, DETAIL_CHARACTERS).to_string()
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable::line(&self.0).fmt(out)
    }
}

/// Whether metadata says `display: false`.
pub(super) fn hides(metadata: Option<&Json<'_>>) -> bool {
    metadata.and_then(|metadata| metadata.get("display")?.as_bool()) == Some(false)
}

/// The text of a user's message or a tool's result, with media named and hidden parts left out.
pub(super) fn visible_text(content: &Content) -> std::borrow::Cow<'_, str> {
    let parts = match content {
        Content::Text(text) => return text.into(),
        Content::Parts(parts) => parts,
    };
    let visible = parts.iter().filter_map(|part| {
        let (text, metadata) = match part {
            Part::Text(part) => (part.text.as_str(), &part.metadata),
            Part::Image(part) => ("[image]", &part.metadata),
            Part::Audio(part) => ("[audio]", &part.metadata),
            Part::Video(part) => ("[video]", &part.metadata),
            Part::Document(part) => ("[document]", &part.metadata),
        };
        (!hides(metadata.as_ref())).then_some(text)
    });
    visible.collect::<Vec<_>>().join(" ").into()
}

/// Such as `1,200 in (300 cached), 80 out`. An unknown count is left out, never shown as zero.
pub(super) fn usage(usage: &TokenUsage) -> String {
    let side = |count: Option<u64>, label, within: &[(Option<u64>, &str)]| {
        let within = within.iter().filter_map(|&(count, label)| {
            Some(format!("{} {label}", grouped(count.filter(|count| *count > 0)?)))
        });
        let within = within.collect::<Vec<_>>().join(", ");
        match (count, within.is_empty()) {
            (None, true) => None,
            (None, false) => Some(within),
            (Some(count), true) => Some(format!("{} {label}", grouped(count))),
            (Some(count), false) => Some(format!("{} {label} ({within})", grouped(count))),
        }
    };
    let cache =
        [(usage.cached_input_tokens, "from cache"), (usage.cache_write_input_tokens, "to cache")];
    let input = side(usage.input_tokens, "in", &cache);
    let output = side(usage.output_tokens, "out", &[(usage.reasoning_tokens, "reasoning")]);
    let total = side(usage.total_tokens, "in all", &[]);
    let total = total.filter(|_| usage.input_tokens.is_none() || usage.output_tokens.is_none());

    let counts: Vec<_> = [input, output, total].into_iter().flatten().collect();
    let names: Vec<_> = [&usage.provider, &usage.model].into_iter().flatten().cloned().collect();
    match (counts.join(", "), Preview::detail(&names.join(" "))) {
        (counts, _) if counts.is_empty() => counts,
        (counts, model) if model.is_empty() => counts,
        (counts, model) => format!("{counts} · {model}"),
    }
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
