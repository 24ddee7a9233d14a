//! Loads, limits and calls scorebox plugins on wasmtime.
