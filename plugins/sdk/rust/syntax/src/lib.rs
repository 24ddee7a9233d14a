//! The two small languages that users write in settings: a [`path`] into JSON, and a [`template`] with variables.
//!
//! The host and the plugins both read them with this crate, so a spelling means the same in every setting. They
//! also share the rule that tells a model's [`reasoning`] from its answer.

pub mod json;
pub mod path;
pub mod reasoning;
pub mod template;
