use std::time::Duration;

use agui_observer::render::Printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{CaseResult, Level, Outcome, Report};

impl Report {
    /// The JUnit form, with a test suite for each level. A wrong reply is a failure, no reply is
    /// an error, and unsupported cases and known failures are skipped.
    pub fn to_junit(&self) -> String {
        let mut report = quick_junit::Report::new(safe(&self.title()));
        for level in Level::ALL {
            let mut suite = TestSuite::new(level.to_string());
            suite.add_test_cases(self.at(level).map(test_case));
            if suite.tests > 0 {
                report.add_test_suite(suite);
            }
        }
        if !self.problems.is_empty() {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_description(safe(&self.problems.join("\n")));
            let mut suite = TestSuite::new("run");
            suite.add_test_case(TestCase::new("run", status));
            report.add_test_suite(suite);
        }
        report.to_string().expect("XML can always be written to memory")
    }
}

fn test_case(case: &CaseResult) -> TestCase {
    let mut status = match case.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        _ if !case.is_unexpected() => TestCaseStatus::skipped(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(safe(&match &case.known_failure {
        Some(reason) => format!("known failure: {reason}"),
        None => format!("{}: {}: {}", case.outcome, case.rule, case.point),
    }));
    if !case.details.is_empty() {
        status.set_description(safe(&case.details.join("\n")));
    }
    let mut test = TestCase::new(safe(&case.name), status);
    test.set_classname(safe(&case.operation));
    test.set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    test
}

fn safe(text: &str) -> String {
    Printable::lines(text).to_string()
}
