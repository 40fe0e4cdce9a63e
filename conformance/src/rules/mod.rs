//! The catalogue of rules: why each matters, with a stream that breaks it and one that does not.

use std::fmt;
use std::sync::LazyLock;

use wire_core::Framing;

use crate::{Rule, Severity};

/// Each entry is `# ID SEVERITY PAGE FORM`, a paragraph and an example. An example's line starts
/// with `-` if only the bad stream has it, with `+` if only the good one does, and else a space.
const CATALOGUE: &str = include_str!("catalogue.txt");
/// Each line is some ids, a colon and the reason why they have no check of their own.
const UNCHECKED: &str = include_str!("unchecked.txt");

const START: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}"#;
const FINISH: &str = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;

/// All that is said of one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The rule.
    pub rule: Rule,
    /// How it is reported; `None` if it is off unless it is denied.
    pub severity: Option<Severity>,
    /// Why it matters and how to keep it.
    pub text: &'static str,
    /// What breaks it.
    pub bad: Example,
    /// The nearest thing that does not.
    pub good: Example,
    page: Option<&'static str>,
}

impl Explanation {
    /// The specification's page, unless the rule goes beyond the protocol.
    pub fn url(&self) -> Option<String> {
        self.page.map(|page| format!("https://docs.ag-ui.com/spec/1.0/{page}"))
    }
}

/// A whole stream, or an HTTP exchange in words. It displays a carriage return as `␍`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    lines: Vec<&'static str>,
    is_sse: bool,
    is_stream: bool,
}

impl Example {
    /// How the stream is framed; `None` for an HTTP exchange.
    pub fn framing(&self) -> Option<Framing> {
        self.is_stream.then_some(if self.is_sse { Framing::Sse } else { Framing::JsonLines })
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// The explanation of a rule.
///
/// ```
/// use wire_conformance::{Checker, Rule, rules};
///
/// let example = &rules::explain(Rule::Strm2).bad;
/// let mut checker = Checker::new().framing(example.framing().unwrap());
/// checker.push(example.to_string().as_bytes());
/// assert_eq!(checker.finish().findings()[0].rule, Rule::Strm2);
/// ```
pub fn explain(rule: Rule) -> &'static Explanation {
    static ALL: LazyLock<Vec<Explanation>> = LazyLock::new(|| {
        let entries = CATALOGUE.trim_prefix("# ").split("\n# ");
        entries.filter_map(parse).collect()
    });
    let found = ALL.iter().find(|explanation| explanation.rule == rule);
    found.expect("a test holds the catalogue to the list of rules")
}

fn parse(entry: &'static str) -> Option<Explanation> {
    let mut lines = entry.lines();
    let [id, severity, page, form] = lines.next()?.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let text = lines.next()?;
    let example = |without: &str| {
        let kept = lines.clone().filter(|line| !line.starts_with(without));
        let lines = kept.filter_map(|line| line.get(1..)).map(|line| match line {
            "START" => START,
            "FINISH" => FINISH,
            _ => line,
        });
        Example { lines: lines.collect(), is_sse: form == "sse", is_stream: form != "http" }
    };
    Some(Explanation {
        rule: id.parse().ok()?,
        severity: [Severity::Error, Severity::Warning].into_iter().find(|it| it.name() == severity),
        text,
        bad: example("+"),
        good: example("-"),
        page: Some(page).filter(|page| *page != "none"),
    })
}

/// Why a producer rule of AG-UI 1.0 has no check of its own. The id may be in any case.
pub fn unchecked(id: &str) -> Option<&'static str> {
    let names = |ids: &str| ids.split(", ").any(|known| known.eq_ignore_ascii_case(id));
    let mut entries = UNCHECKED.lines().filter_map(|line| line.split_once(": "));
    entries.find(|(ids, _)| names(ids)).map(|(_, reason)| reason)
}
