//! The second boundary: a confined process that holds the sandbox, and no key. A guest that broke out of the sandbox
//! would find itself there, with no network and hardly a file.

mod child;
mod messages;
mod parent;
mod process;
mod threads;

pub use child::work_main;
pub use parent::Worker;
