//! Summaries, gates, comparisons and reports over scorebox runs.
