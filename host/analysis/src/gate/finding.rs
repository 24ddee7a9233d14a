//! What a condition comes to, and how the findings of a gate add up.

use scorebox_model::{Comparator, Threshold};
use serde::Serialize;

use crate::Verdict;
use crate::markdown::number;

/// The most slices whose findings a reason spells out.
const LISTED_FINDINGS: usize = 5;

/// What came of one gate.
#[derive(Clone, Debug, Serialize)]
pub struct GateResult {
    /// The gate as written.
    pub gate: String,
    /// Whether it passed.
    pub passed: bool,
    /// Why not, or what a pass leaves open.
    pub reason: Option<String>,
    /// Whether it failed on its value or for lack of one.
    #[serde(skip)]
    pub verdict: Verdict,
}

impl GateResult {
    /// The gate `name >= least` on a value that is not a metric of the run, or on why there is none.
    pub(crate) fn at_least(name: &str, value: Result<f64, String>, least: f64) -> Self {
        let threshold = Threshold { comparator: Comparator::AtLeast, bound: least };
        Self::of(format!("{name} {threshold}"), [value.map(|value| test(name, value, threshold))])
    }

    /// The worst of `findings` decides.
    pub(super) fn of(gate: String, findings: impl IntoIterator<Item = Finding>) -> Self {
        let settle = |finding: Finding| finding.unwrap_or_else(|reason| (Verdict::Incomplete, Some(reason)));
        let mut findings: Vec<_> = findings.into_iter().map(settle).collect();
        findings.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
        let verdict = findings.first().map_or(Verdict::Incomplete, |(verdict, _)| *verdict);
        let passed = verdict == Verdict::Passed;
        let telling = findings.into_iter().filter(|(verdict, _)| passed || *verdict != Verdict::Passed);
        let mut reasons: Vec<String> = telling.filter_map(|(_, reason)| reason).collect();
        if reasons.len() > LISTED_FINDINGS {
            let rest = reasons.drain(LISTED_FINDINGS..).count();
            reasons.push(format!("and {rest} more"));
        }
        Self { gate, passed, reason: (!reasons.is_empty()).then(|| reasons.join("; ")), verdict }
    }

    /// The gate and why it did not pass, unless it did.
    pub fn shortfall(&self) -> Option<String> {
        (!self.passed).then(|| format!("{}: {}", self.gate, self.reason.as_deref().unwrap_or_default()))
    }

    pub(crate) fn sentence(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("Gate `{}` {}{reason}", self.gate.replace('`', ""), self.verdict.word())
    }
}

/// A verdict on one condition in one slice. As an `Err` is [`Verdict::Incomplete`], `?` never lets a gate pass.
pub(super) type Finding = Result<(Verdict, Option<String>), String>;

/// `value`, or `bound` if only rounding lies between them: in floats, the mean of 0.1 and 0.7 is below 0.4.
pub(super) fn snapped(value: f64, bound: f64, scale: f64) -> f64 {
    if (value - bound).abs() <= 4.0 * f64::EPSILON * scale.abs() { bound } else { value }
}

pub(super) fn test(key: &str, value: f64, threshold: Threshold) -> (Verdict, Option<String>) {
    if threshold.admits(snapped(value, threshold.bound, threshold.bound)) {
        return (Verdict::Passed, None);
    }
    let rounding_misleads = number(value).parse().is_ok_and(|rounded| threshold.admits(rounded));
    let shown = if rounding_misleads || value.fract() == 0.0 { value.to_string() } else { number(value) };
    (Verdict::GateFailed, Some(format!("`{key}` is {shown}, not {threshold}")))
}
