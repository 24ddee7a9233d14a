//! Evaluates LLM apps with sandboxed WebAssembly scorers.
