//! Pushes, pulls and pins scorebox plugins.
