//! Findings, grouped and counted.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Excerpt, Position, Rule};
use crate::redact_leaks;

/// Past this many groups of one rule and severity, a finding counts as a repeat of the last.
const MAX_GROUPS: usize = 25;
const MAX_REPEATS: usize = 10;

/// Whether a finding fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// A broken SHOULD, or something that is legal but probably not meant.
    Warning,
    /// A broken MUST.
    Error,
}

impl Severity {
    /// `warning` or `error`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Which rules count, and how much. The last word on a rule holds.
///
/// ```
/// use wire_conformance::{Checker, Policy, Rule};
///
/// let mut checker = Checker::new().policy(Policy::default().allow(Rule::Tr3).deny(Rule::Ver1));
/// checker.push_json(r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#);
/// let report = checker.finish();
/// assert_eq!((report.errors(), report.findings()[0].rule), (1, Rule::Ver1));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// `true` denies the rule and `false` allows it.
    overrides: BTreeMap<Rule, bool>,
    deny_warnings: bool,
}

impl Policy {
    /// Reports nothing under this rule.
    #[must_use]
    pub fn allow(mut self, rule: Rule) -> Self {
        self.overrides.insert(rule, false);
        self
    }

    /// Reports this rule as an error, even if it is off by default.
    #[must_use]
    pub fn deny(mut self, rule: Rule) -> Self {
        self.overrides.insert(rule, true);
        self
    }

    /// Makes a warning fail the check.
    #[must_use]
    pub fn deny_warnings(self) -> Self {
        Self { deny_warnings: true, ..self }
    }

    pub(super) fn denies(&self, rule: Rule) -> bool {
        self.overrides.get(&rule) == Some(&true)
    }
}

/// One broken rule, with its repeats. Text from the stream is escaped and cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// Whether it fails the check.
    pub severity: Severity,
    /// The first offending event; `None` if the finding is about the HTTP exchange.
    pub at: Option<Position>,
    /// The offending value, such as `messages[2].id`; empty for the whole event.
    pub path: String,
    /// The event that opened the item, or that the offending one contradicts.
    pub opened: Option<Position>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The offending text, unless it may hold a secret.
    pub excerpt: Option<Excerpt>,
    /// How often it was found.
    pub count: u64,
    /// Where it was found again, up to ten times.
    pub repeats: Vec<Position>,
}

impl Finding {
    /// A finding with the rule's own severity and no position.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: crate::rules::explain(rule).severity.unwrap_or(Severity::Warning),
            at: None,
            path: String::new(),
            opened: None,
            message: message.into(),
            hint: None,
            excerpt: None,
            count: 1,
            repeats: Vec::new(),
        }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn at_path(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Applies `redact` to each field that may quote the stream, apart from the excerpt.
    pub(crate) fn redact_with(&mut self, redact: impl Fn(&str) -> String) {
        for text in [&mut self.message, &mut self.path].into_iter().chain(&mut self.hint) {
            *text = redact(text);
        }
    }

    /// Hashes what the finding has in common with its repeats.
    fn hash_wording(&self) -> u64 {
        let mut out = Vec::with_capacity(self.message.len() + 1 + self.path.len());
        // What is said of an exchange quotes no ids, and its numbers matter.
        match self.at {
            Some(_) => without_particulars(&self.message, &mut out),
            None => out.extend_from_slice(self.message.as_bytes()),
        }
        out.push(0);
        without_particulars(&self.path, &mut out);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(out)
    }
}

/// Writes a text without its digits and quoted values.
fn without_particulars(text: &str, out: &mut Vec<u8>) {
    let (mut quoted, mut escaped) = (false, false);
    out.extend(text.bytes().filter(|&byte| {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !quoted && !byte.is_ascii_digit()
    }));
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.severity, self.rule)?;
        if let Some(at) = self.at {
            write!(f, " event {}, line {}", at.event, at.line)?;
        }
        write!(f, ": {}", self.message)?;
        if self.count > 1 {
            write!(f, " ({} times)", self.count)?;
        }
        if !self.path.is_empty() {
            write!(f, "\n  path: {}", self.path)?;
        }
        if let Some(opened) = self.opened {
            write!(f, "\n  see: event {}, line {}", opened.event, opened.line)?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

/// The verdict on a stream. Its size is bounded, however many findings it counts, and it quotes
/// nothing that [`redact_leaks`] matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    policy: Policy,
    findings: Vec<Finding>,
    /// The hash of each finding's wording, before redaction.
    wordings: Vec<u64>,
    pub(super) events: u64,
}

impl Report {
    /// A report with no findings.
    pub fn new(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    /// Adds a finding under the policy, or counts it as a repeat of one that differs only in ids.
    pub fn add(&mut self, finding: Finding) {
        self.group(finding);
    }

    /// Returns the finding if it starts a group. Every finding enters, and is redacted, here.
    pub(super) fn group(&mut self, mut finding: Finding) -> Option<&mut Finding> {
        match self.policy.overrides.get(&finding.rule) {
            Some(false) => return None,
            Some(true) => finding.severity = Severity::Error,
            None => {}
        }
        let (kind, wording) = ((finding.rule, finding.severity), finding.hash_wording());
        let groups = self.findings.iter_mut().zip(&self.wordings);
        let mut groups = groups.filter(|(it, _)| (it.rule, it.severity) == kind).enumerate();
        match groups.find(|(index, (_, known))| index + 1 == MAX_GROUPS || **known == wording) {
            Some((_, (first, _))) => {
                first.count += finding.count;
                let known = finding.at == first.repeats.last().copied().or(first.at);
                if !known && first.repeats.len() < MAX_REPEATS {
                    first.repeats.extend(finding.at);
                }
                None
            }
            None => {
                self.wordings.push(wording);
                finding.redact_with(redact_leaks);
                Some(self.findings.push_mut(finding))
            }
        }
    }

    /// Whether there is no error, nor a warning if the policy denies those.
    pub fn valid(&self) -> bool {
        self.errors() == 0 && !(self.policy.deny_warnings && self.warnings() > 0)
    }

    /// How many events the stream had.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// The findings, in the order in which they were first made.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    #[cfg(feature = "endpoint")]
    pub(crate) fn findings_mut(&mut self) -> &mut [Finding] {
        &mut self.findings
    }

    /// How many errors there are, repeats included.
    pub fn errors(&self) -> u64 {
        self.count(Severity::Error)
    }

    /// How many warnings there are, repeats included.
    pub fn warnings(&self) -> u64 {
        self.count(Severity::Warning)
    }

    fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|it| it.severity == severity).map(|it| it.count).sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))
    }
}
