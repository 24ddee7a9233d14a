//! Builds scorebox plugins from Python, JavaScript, Rust, C and Go sources.
