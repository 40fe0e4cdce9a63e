use std::fmt::Write;

use wire_conformance::rules::{self, Example, Explanation};
use wire_conformance::{Policy, Report, Rule, Severity};

use super::check_with;

/// The producer rules of AG-UI 1.0: each family with the numbers of those that bind a producer.
const PRODUCER_RULES: &[(&str, &[u8])] = &[
    ("EVT", &[1, 3, 4, 5, 6, 8, 10]),
    ("PROC", &[13, 14]),
    ("VER", &[1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
    ("IN", &[1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 13]),
    ("LIFE", &[1, 2, 3, 4, 5, 6, 10, 11, 12, 14, 15, 16, 17, 19]),
    ("STRM", &[1, 2]),
    ("TEXT", &[3]),
    ("TOOL", &[2, 3, 4, 6, 7, 8, 9, 10, 13, 14]),
    ("REAS", &[1, 6]),
    ("SNAP", &[2, 3]),
    ("STATE", &[5]),
    ("ACT", &[4, 5, 6, 9]),
    ("SUB", &[1, 2, 3, 4, 5, 7, 8, 10, 11, 12]),
    ("PASS", &[2, 4, 5]),
    ("CHUNK", &[2, 3, 5, 10]),
    ("META", &[1, 2]),
    ("INT", &[1, 2, 7, 8, 9]),
    ("CAP", &[1, 3]),
    ("TR", &[1, 2, 4, 5]),
    ("SSE", &[2, 3, 4, 6, 8]),
    ("PB", &[2, 3, 5, 10]),
];

fn judge(explanation: &Explanation, example: &Example) -> Option<Report> {
    let policy = match explanation.severity {
        Some(_) => Policy::default(),
        None => Policy::default().deny(explanation.rule),
    };
    Some(check_with(policy, example.framing()?, &example.to_string().replace('␍', "\r")))
}

#[test]
fn each_bad_example_breaks_only_its_rule_and_each_near_miss_is_silent() {
    let mut snapshot = String::new();
    for explanation in Rule::ALL.iter().map(|&rule| rules::explain(rule)) {
        let Explanation { rule, text, bad, good, .. } = explanation;
        assert!(text.len() > 30 && bad != good, "{rule} is not explained");
        let Some(report) = judge(explanation, bad) else { continue };
        let found: Vec<_> = report.findings().iter().map(|it| (it.rule, it.severity)).collect();
        assert_eq!(found, [(*rule, explanation.severity.unwrap_or(Severity::Error))], "{report}");
        assert_eq!(judge(explanation, good).unwrap().to_string(), "", "near miss of {rule}");
        writeln!(snapshot, "{report}").unwrap();
    }
    insta::assert_snapshot!("findings", snapshot);
}

#[test]
fn each_producer_rule_is_checked_or_says_why_not() {
    for (family, numbers) in PRODUCER_RULES {
        for id in numbers.iter().map(|number| format!("{family}-{number}")) {
            let checked = id.parse::<Rule>().is_ok();
            assert_ne!(checked, rules::unchecked(&id).is_some(), "{id}");
        }
    }
}

#[test]
fn a_rule_that_is_off_by_default_stays_silent() {
    let bad = rules::explain(Rule::Meta2).bad.to_string();
    assert_eq!(super::check(&bad).findings(), []);
}

fn manual_page() -> String {
    let mut page = include_str!("rules-introduction.md").to_owned();
    let all = || Rule::ALL.iter().map(|&rule| rules::explain(rule));
    let severity = |it: &Explanation| it.severity.map_or("off", Severity::name);

    page += "\n## Checked rules\n\n| Rule | Default | Seen in | Asks that |\n|---|---|---|---|\n";
    for it in all() {
        let (id, anchor) = (it.rule, it.rule.id().to_lowercase());
        let place = if it.bad.framing().is_some() { "stream" } else { "HTTP" };
        let (severity, summary) = (severity(it), id.summary());
        writeln!(page, "| [{id}](#{anchor}) | {severity} | {place} | {summary} |").unwrap();
    }

    page += "\n## Producer rules with no check of their own\n\n| Rules | Why |\n|---|---|\n";
    for line in include_str!("../../../src/rules/unchecked.txt").lines() {
        writeln!(page, "| {} |", line.replacen(": ", " | ", 1)).unwrap();
    }

    page += "\n## Each rule\n";
    for it in all() {
        let source = it.url().map_or(String::new(), |url| format!(" [Specification]({url})"));
        write!(page, "\n### {}\n\n**{}.** {}{source}\n", it.rule, it.rule.summary(), it.text)
            .unwrap();
        let (bad, good) = (it.bad.to_string(), it.good.to_string());
        page += "\n```diff\n";
        for change in similar::TextDiff::from_lines(&bad, &good).iter_all_changes() {
            write!(page, "{}{change}", change.tag()).unwrap();
        }
        page += "```\n";
    }
    page
}

#[test]
fn the_manual_holds_the_catalogue() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, manual_page()).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap() == manual_page();
    assert!(current, "docs/rules.md is stale; run this test with UPDATE_DOCS=1");
}
