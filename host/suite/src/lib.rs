//! What the user asks for, parsed once and with nothing run.
//!
//! A [`SuiteFile`] and a front end's [`Overrides`] both hold [`SuiteKeys`], and together give a [`RunRequest`]. In that,
//! each scorer is a [`Spec`], and whatever names data, a run or a prompt is a [`DataRef`], a [`RunRef`] or a [`PromptRef`].

mod file;
mod grant;
mod input_files;
mod keys;
mod limits;
mod matrix;
mod reference;
mod request;
mod spec;
mod table;

pub use file::SuiteFile;
pub use grant::{GrantFlag, grant_option};
pub use keys::SuiteKeys;
pub use limits::{LimitSettings, Size, Timeout};
pub use matrix::{Combination, MatrixChoice, parse_matrix_flag};
pub use reference::{DataRef, LabelsRef, Prompt, PromptAddress, PromptRef, RunRef};
pub use request::{Overrides, RunRequest};
pub use spec::Spec;
pub use table::{from_object, keys_of};
