//! Rejoins a character that a producer with UTF-16 strings cut between two deltas.

use std::char::REPLACEMENT_CHARACTER;

use super::sink::Out;
use super::{Fault, Rule};

/// The lone surrogates at the edges of a delta. The decoder left U+FFFD in the place of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Halves {
    pub leading: Option<u16>,
    pub trailing: Option<u16>,
}

/// Completes the half that the item's last delta left in `held`, and holds back this delta's own.
#[cold]
pub(super) fn rejoin(delta: &str, held: &mut Option<u16>, out: &mut Out<'_>) -> String {
    let Halves { leading, trailing } = std::mem::take(&mut out.halves);
    let mut text = delta.to_owned();
    if text.is_empty() {
        return text;
    }
    if trailing.is_some() {
        text.pop();
    }
    match (std::mem::replace(held, trailing), leading) {
        (Some(high), Some(low)) => {
            let whole = String::from_utf16_lossy(&[high, low]);
            text.replace_range(..text.ceil_char_boundary(1), &whole);
            let fault = Rule::Utf1.warning("a character is split between two deltas");
            out.advise(fault.path("delta").hint("cut text between characters, not UTF-16 units"));
        }
        (Some(_), None) => {
            text.insert(0, REPLACEMENT_CHARACTER);
            out.fault(lone("delta"));
        }
        (None, Some(_)) => out.fault(lone("delta")),
        (None, None) => {}
    }
    text
}

pub(super) fn lone(path: &str) -> Fault {
    Rule::Utf1.warning("half of a surrogate pair has no other half, and became U+FFFD").path(path)
}
