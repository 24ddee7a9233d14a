//! Single-turn scorers on a simulated conversation. As in MLflow, they score every turn. One that reads expectations
//! is called once, as those are about the whole.

use scorebox_data::{View, trace_of};
use scorebox_model::{Arguments, Failure, Object, Played, Row, RowField};
use scorebox_store::{Call, CallResult};

use super::recorder::Handed;
use super::scoring::Scoring;
use crate::backend::Runner;

/// The turns of `row`, if its prediction is a simulated conversation.
#[inline]
pub fn of_simulated(scoring: &Scoring, row: &Row<'_>) -> Vec<Row<'static>> {
    if scoring.run.manifest().user.is_none() {
        return Vec::new();
    }
    of_played(row).unwrap_or_default()
}

/// The turns of `row`, if its trace is that of a played conversation.
pub fn of_played(row: &Row<'_>) -> Option<Vec<Row<'static>>> {
    let trace =
        row.trace.as_ref().filter(|trace| Played::may_be_in(trace.get())).and_then(|_| trace_of(row).ok()?)?;
    Some(Played::of(trace)?.turn_rows(row, trace))
}

type Selected<'a> = Result<Arguments<'a>, Call>;

pub struct Turns<'a>(Vec<(&'a Row<'a>, View<'a>)>);

impl<'a> Turns<'a> {
    #[inline]
    pub fn new(rows: &'a [Row<'a>], answer_path: Option<&'a str>) -> Self {
        Self(rows.iter().map(|row| (row, View::new(row, answer_path))).collect())
    }

    /// The arguments of `runner` for each turn, or those of the `whole` row if it is called once.
    pub fn select<'s>(&'s self, runner: &Runner, whole: impl FnOnce() -> Selected<'s>) -> Vec<Selected<'s>> {
        let has_expectations = self.0.first().is_some_and(|(row, _)| !row.expectations.is_empty());
        let reads_expectations =
            runner.step.plan.needs.iter().any(|need| matches!(need.field, RowField::Expectations(_)));
        if self.0.is_empty() || (has_expectations && reads_expectations) {
            return vec![whole()];
        }
        self.0.iter().map(|(row, view)| runner.select(row, view, None)).collect()
    }
}

/// The calls on the turns as one. If one failed, so has the whole.
pub fn joined(mut each: Vec<Handed>) -> Handed {
    if each.len() == 1 {
        return each.remove(0);
    }
    let mut whole = Call::from(Ok(Vec::new()));
    let mut all_bytes = 0;
    for (handed, turn) in each.into_iter().zip(1..) {
        let call = match handed {
            Handed::Called { call, argument_bytes } => {
                all_bytes += argument_bytes;
                call
            }
            Handed::Uncalled(call) => call,
            Handed::Stored(_) => continue,
        };
        if let Some(usage) = call.usage {
            **whole.usage.get_or_insert_default() += *usage;
        }
        match (&mut whole.result, call.result) {
            (CallResult::Feedback(all), CallResult::Feedback(feedback)) => {
                for mut one in feedback {
                    let mut extra = one.decode_extra().unwrap_or_default();
                    extra.metadata.get_or_insert_with(Object::new).insert("turn".into(), turn.into());
                    one.extra = Some(extra.encode());
                    all.push(one);
                }
            }
            (CallResult::Feedback(_), CallResult::Failed(failure)) => {
                let message = format!("turn {turn}: {}", failure.message);
                whole.result = CallResult::Failed(Box::new(Failure { message, ..*failure }));
            }
            _ => {}
        }
    }
    Handed::Called { call: whole, argument_bytes: all_bytes }
}
