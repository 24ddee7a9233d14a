//! Scorers for solutions that show their sums as GSM8K's do: `She has <<16-7=9>>9 eggs left.`

use scorebox_sdk::{Feedback, config, plugin, scorer};

plugin![sums_add_up, extra_steps];

#[config]
struct Config {
    /// How far a stated result may be from the true one.
    #[serde(default = "default_tolerance")]
    tolerance: f64,
}

fn default_tolerance() -> f64 {
    0.01
}

/// True when every sum of two numbers is right. A solution that shows none is skipped.
#[scorer]
fn sums_add_up(answer: &str, config: &Config) -> Option<Feedback> {
    let checked: Vec<_> = sums(answer).filter_map(|sum| Some((sum, error_in(sum)?))).collect();
    match checked.iter().find(|(_, error)| *error > config.tolerance) {
        Some((sum, _)) => Some(Feedback::new(false).rationale(format!("{sum} is wrong."))),
        None if checked.is_empty() => None,
        None => Some(Feedback::new(true)),
    }
}

/// How many more sums the solution takes than the reference.
#[scorer(min = 0, lower_is_better, aggregations = ["mean", "max"])]
fn extra_steps(answer: &str, expected_response: &str) -> usize {
    sums(answer).count().saturating_sub(sums(expected_response).count())
}

fn sums(solution: &str) -> impl Iterator<Item = &str> {
    solution.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0))
}

/// How far off a sum such as `16-7=9` is, if it has that form.
fn error_in(sum: &str) -> Option<f64> {
    let (expression, stated) = sum.split_once('=')?;
    let (left, right) = expression.split_once(['+', '-', '*', '/'])?;
    let operator = expression.as_bytes()[left.len()];
    let [left, right, stated] = [left, right, stated].map(|number| number.trim().parse::<f64>().ok());
    let result = match operator {
        b'+' => left? + right?,
        b'-' => left? - right?,
        b'*' => left? * right?,
        _ => left? / right?,
    };
    Some((result - stated?).abs())
}

#[cfg(test)]
mod tests {
    use scorebox_sdk::{Row, json};

    use super::*;

    #[test]
    fn a_wrong_sum_is_named() {
        let feedback = sums_add_up("<<1/3=0.33>> and <<2*9=19>>", &Config { tolerance: 0.01 });
        assert_eq!(feedback, Some(Feedback::new(false).rationale("2*9=19 is wrong.")));
    }

    #[test]
    fn the_default_config_skips_a_solution_without_sums() {
        let mut scorer = plugin().scorer("sums_add_up", json!({})).unwrap();
        assert_eq!(scorer.score(&Row::default().with("answer", "It is 18.")), Ok(vec![]));
    }
}
