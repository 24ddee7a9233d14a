//! The built-in adapters, which get a row's outputs from a model or from a server.

mod chat;
mod http;
mod stream;
mod template;

scorebox_sdk::plugin![chat::chat, http::http];
