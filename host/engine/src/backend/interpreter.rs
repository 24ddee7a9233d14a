//! The replies of an interpreter that nobody vouches for, in the sandbox or confined.

use scorebox_model::{Failure, Limits, Outcome};
use scorebox_sandbox::{Answered, reported, with_printed};

use super::batching::rows_that_fit;
use super::interface::Scored;
use super::lines;
use super::prediction::AppReply;

/// How many failed feedbacks of one call get a copy of its prints. A few bytes each must not become megabytes.
const MAX_PRINT_COPIES: usize = 16;

pub fn scored(answered: &Answered) -> Scored {
    scored_line(&answered.replies, &answered.printed)
}

fn scored_line(line: &str, printed: &str) -> Scored {
    let mut feedback = lines::read_feedback(line).map_err(|failure| with_printed(reported(failure), printed))?;
    let failures = feedback.iter_mut().filter_map(|one| match &mut one.outcome {
        Outcome::Failed(failure) => Some(failure),
        _ => None,
    });
    for (count, failure) in failures.enumerate() {
        **failure = with_printed(reported((**failure).clone()), if count < MAX_PRINT_COPIES { printed } else { "" });
    }
    Ok(feedback)
}

pub fn predicted(answered: Result<Answered, Failure>) -> AppReply {
    match answered {
        Ok(Answered { replies, printed, .. }) => {
            let reply = lines::read_prediction(replies);
            AppReply { outputs: reply.outputs.map_err(|failure| with_printed(reported(failure), &printed)), ..reply }
        }
        Err(failure) => AppReply { outputs: Err(failure), extra: None },
    }
}

pub fn reduced(answered: &Answered) -> Result<f64, Failure> {
    lines::read_number(&answered.replies).map_err(|failure| with_printed(reported(failure), &answered.printed))
}

/// The results of `rows` rows, unless calls of their own would have given others: random numbers are seeded by row,
/// and a failure carries the prints of its own row.
pub fn scored_batch(answered: &Answered, rows: usize) -> Option<Vec<Scored>> {
    let results: Vec<Scored> = answered.replies.split('\n').take(rows + 1).map(|line| scored_line(line, "")).collect();
    let has_failure = |result: &Scored| match result {
        Ok(feedback) => feedback.iter().any(|one| one.outcome.failure().is_some()),
        Err(_) => true,
    };
    let has_lost_prints = !answered.printed.is_empty() && results.iter().any(has_failure);
    (results.len() == rows && !answered.needs_own_calls && !has_lost_prints).then_some(results)
}

/// How many rows to ask for next, after `rows` of them took `used` of what one call `may_use`.
pub fn next_batch_rows(answered: &Answered, rows: usize, used: u64, may_use: u64, limits: &Limits) -> usize {
    if answered.needs_own_calls {
        return 1;
    }
    rows_that_fit(rows, used, may_use).min(rows_that_fit(rows, answered.replies.len() as u64, limits.output_bytes))
}
