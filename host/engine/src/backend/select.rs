//! Whether a scorer is called on a row, and with what.

use scorebox_data::{SessionView, View};
use scorebox_model::{Arguments, Failure, Row, code};
use scorebox_store::Call;

use super::runner::Runner;

impl Runner {
    /// The scorer's arguments from the `view` of `row`, or its result if it is not to be called. `unpredicted` is
    /// why the row has no outputs, if its prediction failed.
    #[inline]
    pub fn select<'v>(
        &self,
        row: &Row<'_>,
        view: &'v View<'_>,
        unpredicted: Option<&Failure>,
    ) -> Result<Arguments<'v>, Call> {
        self.check_applies(std::slice::from_ref(row), unpredicted)?;
        view.arguments(&self.selector).map_err(|failure| Err(failure).into())
    }

    /// The same for a conversation, which `when` admits if it admits any turn.
    pub fn select_session<'v>(
        &self,
        turns: &[Row<'_>],
        view: &'v SessionView<'_>,
        unpredicted: Option<&Failure>,
    ) -> Result<Arguments<'v>, Call> {
        self.check_applies(turns, unpredicted)?;
        view.arguments(&self.selector).map_err(|failure| Err(failure).into())
    }

    #[inline]
    fn check_applies(&self, rows: &[Row<'_>], unpredicted: Option<&Failure>) -> Result<(), Call> {
        let skipped = || Ok(Vec::new()).into();
        let Some(failure) = unpredicted else {
            return if rows.iter().any(|row| self.condition.admits(row)) { Ok(()) } else { Err(skipped()) };
        };
        // Outputs that never came must not pass for outputs that the scorer is not about.
        let condition = self.condition.without_outputs();
        if !rows.iter().any(|row| condition.admits(row)) {
            return Err(skipped());
        }
        let message = if failure.code == code::PREDICT_ERROR { failure.message.clone() } else { failure.to_string() };
        Err(Err(Failure::new(code::PREDICT_ERROR, message)).into())
    }
}
