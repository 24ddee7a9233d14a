use scorebox_model::Step;
use scorebox_store::{Column, Run, Scores};

/// A run with its scores.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub run: &'a Run,
    pub scores: &'a Scores,
}

impl<'a> Side<'a> {
    pub fn step(self, column: &Column) -> &'a Step {
        &self.run.manifest().scorers[column.scorer]
    }
}
