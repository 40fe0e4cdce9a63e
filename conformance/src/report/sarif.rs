//! Findings as SARIF 2.1.0.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{repeats, safe};
use crate::{Finding, Position, Report, Rule, rules};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn render(report: &Report, source: &str) -> Value {
    let uri = if source.starts_with("http://") || source.starts_with("https://") {
        source.to_owned()
    } else {
        utf8_percent_encode(&source.replace(std::path::MAIN_SEPARATOR, "/"), NOT_IN_PATH)
            .to_string()
    };
    let broken: BTreeSet<_> = report.findings().iter().map(|finding| finding.rule).collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "wire",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": broken.into_iter().map(rule).collect::<Value>(),
            }},
            "results": report.findings().iter().map(|found| result(found, &uri)).collect::<Value>(),
        }],
    })
}

fn rule(rule: Rule) -> Value {
    let explanation = rules::explain(rule);
    let mut descriptor = json!({
        "id": rule.id(),
        "shortDescription": message(rule.summary()),
        "fullDescription": message(explanation.text),
    });
    if let Some(url) = explanation.url() {
        descriptor["helpUri"] = url.into();
    }
    descriptor
}

fn result(finding: &Finding, uri: &str) -> Value {
    let sentences = [Some(finding.message.clone()), finding.hint.clone(), repeats(finding)];
    let text = sentences.iter().flatten().map(|text| safe(text)).collect::<Vec<_>>().join("\n");
    let mut result = json!({
        "ruleId": finding.rule.id(),
        "level": finding.severity.name(),
        "message": message(&text),
        "locations": [location(uri, finding.at)],
        "occurrenceCount": finding.count,
    });
    if let Some(at) = finding.at {
        result["properties"] = json!({"event": at.event, "path": finding.path});
    }
    if finding.opened.is_some() {
        let mut opened = location(uri, finding.opened);
        opened["message"] = message("opened here");
        result["relatedLocations"] = json!([opened]);
    }
    result
}

fn location(uri: &str, at: Option<Position>) -> Value {
    let mut location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}}});
    if let Some(at) = at {
        location["physicalLocation"]["region"] = json!({"startLine": at.line.max(1)});
    }
    location
}

/// In a SARIF message, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
