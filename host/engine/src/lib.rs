//! Turns a scorebox suite into a run.
