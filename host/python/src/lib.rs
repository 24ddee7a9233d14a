//! The native module of the scorebox Python package.
