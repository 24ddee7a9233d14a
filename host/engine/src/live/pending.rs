//! The results of one batch, while they come in and once they have.

use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use scorebox_model::{Failure, Step, code};
use scorebox_store::Call;

use crate::execute::NameOwners;
use crate::trust::redact_call;

/// Calls under way. An error stands for each of them.
pub type Running = BoxFuture<'static, Result<Vec<Call>, Failure>>;

/// A batch that is being scored. Dropping it ends the calls that this process has not yet begun.
pub struct Pending {
    steps: Arc<[Step]>,
    /// Row by row. Those that are not in yet stand as skipped.
    pub(super) calls: Vec<Call>,
    /// Each with the places of its calls.
    pub(super) running: Vec<(Vec<usize>, Running)>,
    /// Threads go on for as long as this lives.
    pub(super) interest: Arc<()>,
}

/// For each row of a batch, a call of each scorer.
pub struct Results {
    scorers: usize,
    calls: Vec<Call>,
}

impl Results {
    /// The rows in their order.
    pub fn rows(&self) -> std::slice::Chunks<'_, Call> {
        self.calls.chunks(self.scorers)
    }
}

impl Pending {
    pub(super) fn new(steps: Arc<[Step]>, rows: usize) -> Self {
        let calls = vec![Ok(Vec::new()).into(); rows * steps.len()];
        Self { steps, calls, running: Vec::new(), interest: Arc::new(()) }
    }

    /// Waits for all calls. It must run within [`scorebox_http::runtime`].
    pub async fn results(self) -> Results {
        let Self { steps, mut calls, running, interest } = self;
        let (places, running): (Vec<_>, Vec<_>) = running.into_iter().unzip();
        for (places, made) in places.into_iter().zip(join_all(running).await) {
            let made = match made {
                Ok(made) if made.len() == places.len() => made,
                Ok(_) => vec![Err(Failure::new(code::TRAP, "the worker process lost results")).into(); places.len()],
                Err(failure) => vec![Err(failure).into(); places.len()],
            };
            for (place, call) in places.into_iter().zip(made) {
                calls[place] = call;
            }
        }
        drop(interest);
        calls.iter_mut().for_each(redact_call);
        if steps.iter().any(|step| step.plan.dynamic) {
            refuse_foreign_names(&steps, &mut calls);
        }
        Results { scorers: steps.len(), calls }
    }
}

/// A scorer that names its feedback as it goes could otherwise pass for another.
fn refuse_foreign_names(steps: &[Step], calls: &mut [Call]) {
    let mut owners = NameOwners::default();
    for (scorer, step) in steps.iter().enumerate() {
        for name in step.plan.feedback.iter().flat_map(|declared| &declared.name).chain([&step.name]) {
            owners.insert(name, scorer);
        }
    }
    for (call, scorer) in calls.iter_mut().zip((0..steps.len()).cycle()) {
        let claim = |name: &str| {
            if owners.is_free(name, scorer, steps)? {
                owners.insert(name, scorer);
            }
            Ok::<(), String>(())
        };
        if let Err(cause) = call.feedback().iter().filter_map(|feedback| feedback.name.as_deref()).try_for_each(claim) {
            *call = Err(Failure::new(code::INVALID_SCORER_VALUE, cause)).into();
        }
    }
}
