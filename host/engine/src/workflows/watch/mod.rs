//! Scoring an experiment's traces as they arrive.
//!
//! MLflow can only be searched by when a trace started, and a trace may arrive long after that. So each turn looks at
//! the last seconds, and a slow sweep goes over all that may still be missing. What is done is read off the traces
//! themselves. The one thing kept on disk is the time from which the next sweep starts.

mod assessor;
mod options;
mod place;
mod watcher;
mod window;

pub use options::WatchOptions;
pub use watcher::watch;
