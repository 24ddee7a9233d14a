//! Keeps secrets out of what scorers and adapters report.

use scorebox_model::Redactor;
use scorebox_store::{Call, CallResult};

/// Takes the secrets out of every text of `call`.
#[inline]
pub fn redact_call(call: &mut Call) {
    match &mut call.result {
        CallResult::Feedback(feedback) => {
            for one in feedback {
                Redactor::global().redact_feedback(one);
            }
        }
        CallResult::Failed(failure) => Redactor::global().redact_failure(failure),
        CallResult::LaterTurn => {}
    }
}
