//! Who is calling a model provider, a cloud or an MLflow server.
//!
//! A [`Lookup`] finds a [`Credential`] where each service's own tools keep it, without any network call. The
//! credential then signs each request, and fetches or renews a token when it must.

mod aws;
mod cloud;
mod credential;
mod databricks;
mod error;
mod google;
mod lookup;
mod mlflow;
mod outside;
mod token;

pub use credential::{Credential, sensitive};
pub use error::Error;
pub use lookup::Lookup;
