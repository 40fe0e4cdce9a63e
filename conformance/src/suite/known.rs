use std::collections::HashMap;
use std::path::Path;

use super::error::read_text;
use super::filter::{NamePattern, Names};
use super::{CaseResult, Corpus, Error, Outcome};

/// Cases that are expected to fail, each with a reason.
///
/// A line of the file is `PATTERN: REASON`; blank lines and lines that start with `#` are
/// passed over. The listed cases still run, and one that no longer fails makes the run fail.
#[derive(Clone, Debug, Default)]
pub struct KnownFailures(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    line: usize,
    pattern: NamePattern,
    reason: String,
}

impl KnownFailures {
    /// Reads a known-failures file.
    ///
    /// # Errors
    /// If it cannot be read, or a line lacks its reason.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let lines = (1..).zip(text.split("\r\n").flat_map(|part| part.split(['\r', '\n'])));
        lines
            .map(|(line, text)| (line, text.trim()))
            .filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
            .map(|(line, text)| {
                Entry::parse(line, text)
                    .map_err(|problem| Error::file(path, format!("line {line}: {problem}")))
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Gives the listed failures their reasons, and describes each stale entry.
    pub(super) fn apply(&self, corpus: &Corpus, results: &mut [CaseResult]) -> Vec<String> {
        let names = Names::of(corpus.cases().iter().map(|case| &*case.name));
        let positions: HashMap<_, _> =
            results.iter().enumerate().map(|(at, result)| (result.name.clone(), at)).collect();
        let mut stale = Vec::new();
        for Entry { line, pattern, reason } in &self.0 {
            let entry = format!("line {line} of the known failures is stale");
            if names.matching(pattern).next().is_none() {
                stale.push(format!("{entry}: no case is named `{pattern}`"));
            }
            for &at in names.matching(pattern).filter_map(|name| positions.get(name)) {
                let result = &mut results[at];
                match result.outcome {
                    Outcome::Passed | Outcome::Unsupported => {
                        stale.push(format!("{entry}: {} ({})", result.name, result.outcome));
                    }
                    Outcome::NotRun => {}
                    _ => result.known_failure = Some(reason.clone()),
                }
            }
        }
        stale
    }
}

impl Entry {
    fn parse(line: usize, text: &str) -> Result<Self, String> {
        let (pattern, reason) = (text.split_once(':'))
            .filter(|(_, reason)| !reason.is_empty())
            .ok_or("give a reason, as in `CASE: why it fails`")?;
        let pattern = NamePattern::new(pattern.trim_end())?;
        Ok(Self { line, pattern, reason: reason.trim_start().to_owned() })
    }
}
