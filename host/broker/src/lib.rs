//! Model providers and outgoing HTTP on behalf of scorebox plugins.
