//! Whether a trace can show that something did not happen.

use scorebox_model::Trace;

use super::conventions::UNKNOWN;

/// The key of a trace's metadata that says that its export left spans out.
pub const PARTIAL_KEY: &str = "scorebox.trace.partial";

pub fn is_partial(trace: &Trace) -> bool {
    trace.metadata.contains_key(PARTIAL_KEY)
}

/// Whether MLflow or scorebox recorded the trace, so that its types are what the app declared.
pub fn is_mlflows(trace: &Trace) -> bool {
    trace.id.starts_with("tr-") || trace.spans.iter().any(|span| span.attributes.get("mlflow.traceRequestId").is_some())
}

/// The trace, unless its spans were lost. Otherwise "no span failed" would be a guess.
pub fn with_spans(trace: &Trace) -> Result<&Trace, &'static str> {
    if trace.spans.is_empty() {
        return Err(
            "the row's trace has no spans; if it is from MLflow, check that the server can read its artifact store",
        );
    }
    Ok(trace)
}

/// The trace, if spans of some type can be looked for in it. Otherwise "no tool was called" would be a guess.
pub fn searchable(trace: &Trace) -> Result<&Trace, &'static str> {
    with_spans(trace)?;
    if is_partial(trace) {
        return Err("the export lacks some of this trace's spans; export all its runs or observations, not only roots");
    }
    if trace.spans.iter().all(|span| span.kind == UNKNOWN) && !is_mlflows(trace) {
        return Err("no span of the row's trace has a type that scorebox recognises, so it has no TOOL and \
                    no RETRIEVER span to read; give the app's model, tool and retriever spans their types");
    }
    Ok(trace)
}
