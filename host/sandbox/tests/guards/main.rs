//! Guests that misbehave, and each limit from both sides.

mod calls;
mod files;
mod fuel;
mod guest;
mod host;
mod loading;
mod memory;
mod output;
mod pool;
mod time;
mod wasi;
