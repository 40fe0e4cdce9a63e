//! Decides which strings of an event carry the text of its failure.
//!
//! A `Source` mapping may report a field as it is, reword it, or report only a part of it.

use std::cmp::Reverse;
use std::collections::HashSet;

/// Two texts do not have this many bytes in common by chance.
const DISTINCTIVE_BYTES: usize = 16;
/// Bounds the bytes that are searched for one event. Past it, every string counts as private.
const MAX_SEARCHED_BYTES: usize = 64 << 20;

/// Returns those of `values` that reveal one of `failures`.
///
/// `values` are the event's strings, and `typed_errors` the texts of its error fields.
pub(super) fn find_private_values<'v>(
    values: &'v [String],
    typed_errors: &[String],
    failures: &[String],
) -> HashSet<&'v str> {
    let values: HashSet<_> = values.iter().map(String::as_str).collect();
    let mut values: Vec<_> = values.into_iter().filter(|it| !it.trim().is_empty()).collect();
    values.sort_unstable_by_key(|&value| (Reverse(value.len()), value));
    let value_bytes: usize = values.iter().map(|value| value.len()).sum();
    let search_count = values.len() + typed_errors.len();
    let costs = failures.iter().map(|it| it.len().saturating_mul(search_count) + value_bytes);
    let typed_cost = value_bytes.saturating_mul(typed_errors.len());
    if costs.fold(typed_cost, usize::saturating_add) > MAX_SEARCHED_BYTES {
        return values.into_iter().collect();
    }
    let is_uncopied = |error: &&str| !values.iter().any(|value| contains_words(value, error));
    let uncopied: Vec<_> = iterate_trimmed(typed_errors).filter(is_uncopied).collect();

    let mut private = HashSet::new();
    for failure in iterate_trimmed(failures) {
        // Text that only an error field has came from that field, and implicates no string.
        let untyped = uncopied.iter().fold(failure.to_owned(), |it, error| it.replace(error, "\0"));
        let (chunks, _) = untyped.as_bytes().as_chunks::<DISTINCTIVE_BYTES>();
        let chunks: HashSet<_> = chunks.iter().collect();
        // Likewise a short value, such as a host name, that only occurs inside a longer one.
        let mut remainder = untyped.clone();
        for &value in &values {
            let text = value.trim();
            if contains_words(&remainder, text) {
                remainder = remainder.replace(text, "\0");
                private.insert(value);
            } else if contains_words(text, failure)
                || text.len() >= DISTINCTIVE_BYTES && untyped.contains(text)
                || text.as_bytes().array_windows().any(|window| chunks.contains(window))
            {
                private.insert(value);
            }
        }
    }
    private
}

fn iterate_trimmed(texts: &[String]) -> impl Iterator<Item = &str> {
    texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty())
}

/// Whether `text` contains `part`, and not only inside a longer ASCII word if `part` is short.
fn contains_words(text: &str, part: &str) -> bool {
    let splits_word = |index: usize| {
        let pair = index.checked_sub(1).and_then(|before| text.as_bytes().get(before..=index));
        pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    text.match_indices(part).any(|(start, _)| {
        part.len() >= DISTINCTIVE_BYTES || !splits_word(start) && !splits_word(start + part.len())
    })
}
