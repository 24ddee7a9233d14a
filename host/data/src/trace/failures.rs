//! Why a span or a trace failed.

use std::borrow::Cow;

use scorebox_model::{Span, Status, Trace};

pub fn exception(span: &Span) -> Option<Cow<'_, str>> {
    let event = span.events.iter().find(|event| event.name == "exception")?;
    let text = |key| event.attributes.get(key)?.as_str().filter(|text| !text.is_empty());
    Some(text("exception.message").or_else(|| text("exception.type")).unwrap_or(Cow::Borrowed("exception")))
}

/// Why a span failed, if it did.
pub fn error(span: &Span) -> Option<Cow<'_, str>> {
    let stated = Some(Cow::Borrowed(span.status_message.as_str())).filter(|message| !message.is_empty());
    (span.status == Status::Error).then(|| stated.or_else(|| exception(span)).unwrap_or(Cow::Borrowed("error")))
}

/// Why the whole trace failed, if it did.
pub fn failure(trace: &Trace) -> Option<Cow<'_, str>> {
    (trace.state == "ERROR").then(|| trace.root().and_then(error).unwrap_or(Cow::Borrowed("error")))
}
