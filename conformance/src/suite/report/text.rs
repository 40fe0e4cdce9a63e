use std::collections::BTreeMap;
use std::fmt;

use agui_observer::render::Printable;

use super::{CaseResult, Level, Outcome, Report};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for level in Level::ALL {
            let failures: Vec<_> = (self.at(level))
                .filter(|case| case.is_unexpected() && case.outcome != Outcome::NotRun)
                .collect();
            if !failures.is_empty() {
                writeln!(f, "== {} ==\n", level.heading())?;
            }
            failures.into_iter().try_for_each(|case| failure(f, case))?;
        }
        writeln!(f, "{}", Printable::line(&self.title()))?;
        for level in Level::ALL.into_iter().filter(|level| self.at(*level).next().is_some()) {
            writeln!(f, "  {:<34}{}", format!("{}:", level.heading()), tally(self.at(level)))?;
        }
        for problem in &self.problems {
            writeln!(f, "error: {}", Printable::lines(&problem.replace('\n', "\n  ")))?;
        }
        writeln!(f, "The run {}.", if self.succeeded() { "succeeded" } else { "failed" })
    }
}

fn failure(f: &mut fmt::Formatter<'_>, case: &CaseResult) -> fmt::Result {
    let (name, rule) = (Printable::line(&case.name), Printable::line(&case.rule));
    writeln!(f, "{}: {name} [{rule}]\n  {}", case.outcome, Printable::line(&case.point))?;
    for line in &case.details {
        writeln!(f, "  | {}", Printable::line(line))?;
    }
    writeln!(f)
}

fn tally<'r>(cases: impl Iterator<Item = &'r CaseResult>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for case in cases {
        *counts.entry((case.outcome, case.known_failure.is_some())).or_default() += 1;
    }
    let parts = counts.into_iter().map(|((outcome, known), count)| {
        format!("{count} {outcome}{}", if known { " as known" } else { "" })
    });
    parts.collect::<Vec<_>>().join(", ")
}
