//! Scorers of what the app did on its way to the answer. They read what the host derives from a trace, never the trace.

pub mod retrieval;
pub mod summary;
pub mod tools;
