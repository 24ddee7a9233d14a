//! Builds scorebox plugins from Python, JavaScript, Rust, C and Go sources.
//!
//! [`build`] turns a source file or a project folder into the bytes of a component. A script becomes the payload of
//! its language's runtime, which is made once and kept in the cache. The other languages go through their compiler.
//! [`create`] starts a project.

mod archive;
mod c;
mod cache;
mod carried;
mod error;
mod go;
mod javascript;
mod options;
mod packer;
mod project;
mod python;
mod rust;
mod template;
mod tool;
mod wasm;

pub use cache::{CACHE_FOLDER, evict_folder, folder_use};
pub use carried::{carried_code, carry};
pub use error::Error;
pub use javascript::javascript_runtime;
pub use options::{Built, Options};
pub use packer::Packer;
pub use project::{build, is_source};
pub use python::{NativePython, Packages, Script, project_of, python_runtime};
pub use template::{Language, create};
