//! The rows, traces, feedback and statistics that the scorebox crates share.
