//! What a scorer returns is checked here before anything is stored.

use scorebox_model::text::excerpt;
use scorebox_model::{Direction, Failure, Feedback, Json, Outcome, Step, code};

const MAX_FEEDBACK_PER_CALL: usize = 1000;
const MAX_NAME_BYTES: usize = 200;
const MAX_LABEL_BYTES: usize = 16 << 10;
const MAX_COUNTS: usize = 256;

/// Checks the name of a scorer or a feedback.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        let name = excerpt(name, 40);
        return Err(format!("`{name}` cannot be a name; use 1 to {MAX_NAME_BYTES} bytes without control characters"));
    }
    Ok(())
}

/// Gives each feedback its name in this run and its verdict. An unusable value becomes that feedback's error.
#[inline]
pub fn settle(step: &Step, mut feedback: Vec<Feedback>) -> Result<Vec<Feedback>, Failure> {
    if feedback.len() > MAX_FEEDBACK_PER_CALL {
        let message = format!("it gave {} feedbacks for one row; the most is {MAX_FEEDBACK_PER_CALL}", feedback.len());
        return Err(Failure::new(code::OUTPUT_LIMIT, message));
    }
    for one in &mut feedback {
        rename(step, &mut one.name).map_err(invalid)?;
        one.passed = judge(step, one).unwrap_or_else(|cause| {
            (one.outcome, one.extra) = (Outcome::Failed(Box::new(invalid(cause))), None);
            None
        });
    }
    Ok(feedback)
}

fn invalid(message: String) -> Failure {
    Failure::new(code::INVALID_SCORER_VALUE, message)
}

fn rename(step: &Step, name: &mut Option<String>) -> Result<(), String> {
    name.take_if(|name| *name == step.entry || *name == step.name);
    let Some(name) = name else { return Ok(()) };
    check_name(name)?;
    if let Some(renamed) = step.renamed.get(name) {
        name.clone_from(renamed);
    }
    if !step.plan.dynamic && step.declared(name).is_none() {
        return Err(format!("it gave the feedback `{name}`, which it did not declare"));
    }
    Ok(())
}

/// Whether `feedback` passed, or why its value cannot be used.
fn judge(step: &Step, feedback: &Feedback) -> Result<Option<bool>, String> {
    let mut own_verdict = None;
    if feedback.extra.is_some() {
        let extra = feedback.decode_extra().map_err(|cause| format!("its `extra` is malformed: {cause}"))?;
        if extra.counts.len() > MAX_COUNTS {
            return Err(format!("it gave more than {MAX_COUNTS} counts"));
        }
        own_verdict = extra.passed;
    }
    let number = feedback.outcome.number();
    match &feedback.outcome {
        Outcome::Failed(_) => return Ok(None),
        Outcome::Label(label) if label.len() > MAX_LABEL_BYTES => {
            return Err(format!("its label is longer than {MAX_LABEL_BYTES} bytes; put long text in the rationale"));
        }
        Outcome::Json(text) => drop(Json::parse(text).map_err(|cause| format!("its value is not JSON: {cause}"))?),
        Outcome::Integer(_) | Outcome::Number(_) => check_range(step, feedback, number.unwrap_or_default())?,
        Outcome::Boolean(_) | Outcome::Label(_) => {}
    }
    let by_threshold = step.pass_if.zip(number).map(|(threshold, number)| threshold.admits(number));
    Ok(by_threshold.or(own_verdict).or_else(|| plain_verdict(step, feedback)))
}

/// Where lower is better, as for `is_toxic`, a yes is what fails.
fn plain_verdict(step: &Step, feedback: &Feedback) -> Option<bool> {
    let is_yes = feedback.outcome.verdict()?;
    let is_lower_better = step.stated_direction(step.feedback_name(&feedback.name)) == Some(Direction::Lower);
    Some(is_yes != is_lower_better)
}

fn check_range(step: &Step, feedback: &Feedback, number: f64) -> Result<(), String> {
    if !number.is_finite() {
        return Err(format!("it returned {number}, which is not a finite number"));
    }
    let Some(declared) = step.declared(step.feedback_name(&feedback.name)) else { return Ok(()) };
    let (min, max) = (declared.min.unwrap_or(f64::NEG_INFINITY), declared.max.unwrap_or(f64::INFINITY));
    if !(min..=max).contains(&number) {
        return Err(format!("it returned {number}, outside its declared range of {min} to {max}"));
    }
    Ok(())
}
