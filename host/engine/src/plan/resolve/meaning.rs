//! What a step's values mean: their range, which way is good, and what an error counts as.

use anyhow::{Result, anyhow, bail, ensure};
use scorebox_model::{Kind, OnError, Step, spelled};

/// Refuses a `direction`, `on_error` or `pass_if` that cannot be meant.
pub fn check(step: &Step, kind: Kind) -> Result<()> {
    if kind == Kind::Adapter {
        ensure!(
            step.direction.is_none(),
            "`direction` is about scores, and an adapter gives none; move it to a scorer"
        );
        ensure!(step.pass_if.is_none(), "`pass_if` is about scores, and an adapter gives none; move it to a scorer");
        ensure!(
            step.on_error == OnError::Error,
            "`on_error` is about scores, and an adapter gives none; move it to the scorers, and allow failed \
             predictions with {option}",
            option = spelled!("--max-errors", "max_errors=")
        );
        return Ok(());
    }
    if let (Some(stated), Some(implied)) = (step.direction, step.pass_direction())
        && stated != implied
    {
        bail!(
            "`direction` is \"{}\", but `pass_if` passes {} values; remove `direction`, or turn `pass_if` round",
            stated.name(),
            implied.name()
        );
    }
    if let Some(threshold) = step.pass_if {
        for declared in &step.plan.feedback {
            let name = step.feedback_name(&declared.name);
            threshold.check_within(step.range(name)).map_err(|problem| anyhow!("`pass_if` of `{name}`: {problem}"))?;
        }
    }
    Ok(())
}
