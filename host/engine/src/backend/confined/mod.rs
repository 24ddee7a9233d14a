//! A Python script in native processes that the system confines. `scorebox_runtime/native.py` is the other end.

mod backend;
mod launch;
mod pool;
mod session;

pub use backend::Confined;
pub use launch::Interpreter;
