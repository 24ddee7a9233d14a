//! Model providers and outgoing HTTP on behalf of plugins, which never see a key.
//!
//! Three lifetimes meet here. A [`Broker`] lasts for a run and holds what all steps share: the budget, the cache and
//! the limits on traffic. A [`Client`] is one step's checked access. A [`Call`] serves one call into a plugin, under
//! the per-row cap, and ends in a [`CallLog`].

mod access;
mod address;
mod adjustments;
mod broker;
mod budget;
mod cache;
mod call;
mod chat;
mod client;
mod cuts;
mod embed;
mod endpoint;
mod error;
mod fetch;
mod image;
mod lock;
mod message;
mod model;
mod prompt;
mod provider;
mod settings;
mod shared;
mod throttle;
mod tools;
mod wire;

pub use address::origin_of;
pub use broker::Broker;
pub use budget::SpendingObserver;
pub use cache::{cached_reply_bytes, forget_replies};
pub use call::{Call, CallContext, CallLog, Exchange};
pub use client::Client;
pub use error::SetupError;
pub use prompt::plugin_params;
pub use settings::{BrokerSettings, Notify, default_model};
