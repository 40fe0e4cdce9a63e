use std::collections::HashSet;

use agui_observer::render::Printable;

use super::{CaseResult, Level, Outcome, Report};
use crate::suite::protocol::OPERATIONS;

/// A Markdown table for each level, with a row for each operation and a column for each report.
///
/// A cell gives the cases passed, out of those that the implementation supports. A known failure
/// is still a failure here.
pub fn matrix(reports: &[Report]) -> String {
    let tables = Level::ALL.into_iter().filter_map(|level| table(reports, level));
    tables.collect::<Vec<_>>().join("\n")
}

fn table(reports: &[Report], level: Level) -> Option<String> {
    let mut rows = String::new();
    // A report from a later version may hold operations that this one does not know.
    let reported = reports.iter().flat_map(|report| &report.cases).map(|case| &*case.operation);
    let mut seen = HashSet::new();
    for operation in OPERATIONS.iter().copied().chain(reported).filter(|name| seen.insert(*name)) {
        let columns = (reports.iter())
            .map(|report| report.at(level).filter(|case| case.operation == operation));
        let cases = columns.clone().map(Iterator::count).max()?;
        if cases > 0 {
            rows += &row([escape(operation), cases.to_string()], columns.map(cell));
        }
    }
    let titles = reports.iter().map(|report| escape(&report.title()));
    let head = row(["Operation", "Cases"].map(str::to_owned), titles);
    let rule = row(["---", "--:"].map(str::to_owned), reports.iter().map(|_| "--:".to_owned()));
    (!rows.is_empty()).then(|| format!("## {}\n\n{head}{rule}{rows}", level.heading()))
}

fn row(labels: [String; 2], cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", labels.into_iter().chain(cells).collect::<Vec<_>>().join(" | "))
}

fn cell<'r>(cases: impl Iterator<Item = &'r CaseResult> + Clone) -> String {
    let supported = cases.clone().filter(|case| case.outcome != Outcome::Unsupported).count();
    let passed = cases.filter(|case| case.outcome == Outcome::Passed).count();
    if supported == 0 { "–".to_owned() } else { format!("{passed}/{supported}") }
}

/// Keeps a name from a report from acting as Markdown or HTML.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in Printable::line(text).to_string().chars() {
        if r"\`*_[]<>|&~!:$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
