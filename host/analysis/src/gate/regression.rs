//! Whether a change since the baseline is a regression.

use scorebox_model::text::{counted, grouped};

use super::finding::{Finding, snapped};
use crate::markdown::number;
use crate::{Change, Quantity, Verdict};

/// Refuses a change that leaves out so many rows that it could hide any drop.
pub fn check_pairing(name: &str, change: &Change, min_paired: f64) -> Result<(), String> {
    if change.is_paired_enough(min_paired) {
        return Ok(());
    }
    let [base, candidate] = change.valued.map(grouped);
    Err(format!(
        "`{name}` has {}, of {base} with a value in the baseline and {candidate} in this run; that is under {}%, so \
         run both on the same rows, or lower `min_paired` in `no_regression`",
        counted(change.rows, "paired row"),
        (min_paired * 1e4).round() / 100.0,
    ))
}

/// Fails when the mean has dropped, or the share of rows that pass has.
pub fn no_regression(name: &str, change: &Change, margin: Option<f64>, level: f64) -> Finding {
    let of_mean = no_drop(name, change, margin, level)?;
    // A margin is in the units of the mean, so the share must also fall by more than chance explains.
    if let Some(passes) = &change.pass_rate
        && of_mean.0 == Verdict::Passed
        && passes.loss() > margin.unwrap_or(0.0)
    {
        let of_passes = no_drop(name, passes, None, level)?;
        if of_passes.0 != Verdict::Passed {
            return Ok(of_passes);
        }
    }
    Ok(of_mean)
}

/// Fails on a drop beyond `margin`, or without one, on a drop that is significant at `level`.
fn no_drop(name: &str, change: &Change, margin: Option<f64>, level: f64) -> Finding {
    let rows = counted(change.rows, "paired row");
    let loss = change.loss();
    let p_value = change.p_value.unwrap_or(1.0);
    let subject = match change.of {
        Quantity::Values => format!("`{name}`"),
        Quantity::Passes => format!("the pass rate of `{name}`"),
    };
    let moved = format!("{subject} went from {} to {} over {rows}", number(change.base), number(change.candidate));
    let (failed, detail) = match margin {
        Some(margin) if snapped(loss, margin, change.base.abs() + change.candidate.abs()) > margin => {
            (true, format!("worse by {}, beyond the margin of {margin}", number(loss)))
        }
        Some(margin) => {
            let worst =
                change.worst_loss().map_or("any size".to_owned(), |worst| format!("up to {}", number(worst.max(0.0))));
            (false, format!("within the margin of {margin}; it could have missed a true drop of {worst}"))
        }
        None if loss > 0.0 && !change.paired.can_reach(level) => {
            return Err(format!("{moved}, too few for any drop to be significant; add rows or give a `margin`"));
        }
        None if loss > 0.0 && p_value < level => (true, format!("significantly worse (p = {})", number(p_value))),
        None => match change.paired.detectable(level) {
            Some(0.0) => (false, "by the same on every row".to_owned()),
            Some(drop) => (
                false,
                format!(
                    "not {}worse; it could have missed a drop of up to {}",
                    if loss > 0.0 { "significantly " } else { "" },
                    number(drop)
                ),
            ),
            None => (false, "not worse; it could have missed a drop of any size".to_owned()),
        },
    };
    Ok((if failed { Verdict::GateFailed } else { Verdict::Passed }, Some(format!("{moved}, {detail}"))))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::compare::Pairs;
    use crate::statistics::ALPHA;
    use crate::statistics::interval::Cluster;

    /// The share of 2,000 pairs of runs of one app that the gate fails. `answer` gets each row's own chance of a pass.
    fn false_alarms(rows: usize, answer: impl Fn(&mut Rng, f64) -> Cluster) -> f64 {
        let mut random = Rng::with_seed(8);
        let fails = |_: &u32| {
            let values = (0..rows).map(|_| {
                let chance = random.f64();
                [(); 2].map(|()| answer(&mut random, chance))
            });
            let pairs = Pairs::of_values(values.collect());
            let change = pairs.whole_change().unwrap();
            no_regression("score", &change, None, ALPHA).unwrap().0 == Verdict::GateFailed
        };
        (0..2000).filter(fails).count() as f64 / 2000.0
    }

    #[test]
    fn an_unchanged_app_fails_at_no_more_than_the_stated_rate() {
        let passes = |random: &mut Rng, chance: f64, count: u32| Cluster {
            sum: (0..count).map(|_| f64::from(random.f64() < chance)).sum(),
            count,
        };
        for rows in [20, 100] {
            let exact = false_alarms(rows, |random, chance| passes(random, chance, 1));
            assert!(exact > 0.0 && exact <= ALPHA / 2.0, "{exact} on {rows} rows");
            let skewed = false_alarms(rows, |random, chance| Cluster { sum: -chance * random.f64().ln(), count: 1 });
            let uneven = false_alarms(rows, |random, chance| {
                let count = random.u32(1..6);
                passes(random, chance, count)
            });
            // The t test is at its level, so the simulation gets three standard errors of its own.
            assert!([skewed, uneven].iter().all(|rate| (rate - ALPHA / 2.0).abs() < 0.0105), "{skewed}, {uneven}");
        }
    }
}
