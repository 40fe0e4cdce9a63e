//! Findings as JUnit XML, which has no warnings: one is a passing case, unless warnings fail.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{place, safe, text};
use crate::{Report, Severity};

pub(super) fn render(report: &Report, source: &str) -> String {
    let name = safe(source);
    let mut suite = TestSuite::new(&name);
    suite.add_property(("events", report.events().to_string().as_str()));
    let warnings_fail = !report.valid() && report.errors() == 0;

    for finding in report.findings() {
        let diagnostic = text::diagnostic(finding, source, false);
        let title = match finding.at {
            Some(at) => format!("{} at {}", finding.rule, place(at)),
            None => finding.rule.to_string(),
        };
        let mut case = TestCase::new(title, TestCaseStatus::success());
        if finding.severity == Severity::Error || warnings_fail {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_type(finding.rule.id()).set_message(safe(&finding.message));
            case.status.set_description(diagnostic);
        } else {
            case.set_system_out(diagnostic);
        }
        case.set_classname(&name);
        suite.add_test_case(case);
    }
    // Some readers take a suite with no cases for a failure.
    if report.valid() {
        let mut case = TestCase::new("conforms to AG-UI", TestCaseStatus::success());
        case.set_classname(&name);
        suite.add_test_case(case);
    }

    let mut document = quick_junit::Report::new("wire check");
    document.add_test_suite(suite);
    document.to_string().expect("writing to memory cannot fail")
}
