//! The summary for a CI system's test view.

use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use super::Summary;
use crate::verdict::Verdict;

/// JUnit XML with a test for each gate of each run and one for its being complete, so it is red just when the exit
/// code is.
pub fn to_junit<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> String {
    let suites = summaries.into_iter().map(Summary::test_suite);
    Report::new("scorebox").add_test_suites(suites).to_string().expect("a string has room")
}

impl Summary {
    fn test_suite(&self) -> TestSuite {
        let completeness = if self.incomplete.is_some() { Verdict::Incomplete } else { Verdict::Passed };
        let mut suite = TestSuite::new(legal(self.name.as_ref().unwrap_or(&self.run_id)));
        suite.add_properties(self.metrics.iter().map(|(key, value)| Property::new(legal(key), value.to_string())));
        suite.add_test_case(case(
            "run",
            "the evaluation is complete",
            status(completeness),
            self.incomplete.as_deref(),
        ));
        for gate in &self.gates {
            suite.add_test_case(case("gates", &gate.gate, status(gate.verdict), gate.reason.as_deref()));
        }
        for (name, reason) in &self.skipped_scorers {
            suite.add_test_case(case("scorers", name, TestCaseStatus::skipped(), Some(reason)));
        }
        suite.set_system_out(legal(&self.to_markdown()));
        suite
    }
}

fn status(verdict: Verdict) -> TestCaseStatus {
    match verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::GateFailed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Incomplete => TestCaseStatus::non_success(NonSuccessKind::Error),
    }
}

fn case(class: &str, name: &str, status: TestCaseStatus, reason: Option<&str>) -> TestCase {
    let mut case = TestCase::new(legal(name), status);
    case.set_classname(format!("scorebox.{class}"));
    if let Some(reason) = reason.map(legal) {
        case.status.set_message(&reason);
        case.set_system_out(reason);
    }
    case
}

/// quick-junit removes control characters, but not these two, which XML forbids as well.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
