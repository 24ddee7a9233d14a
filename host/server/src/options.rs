//! What `serve` takes beside a request.

use std::net::SocketAddr;

use scorebox_engine::{Boundary, BudgetPeriod};

/// Where to listen, and how much to take on.
pub struct ServeOptions {
    /// With port 0, the system picks one.
    pub address: SocketAddr,
    /// The size of a request's body.
    pub max_body_bytes: usize,
    /// The rows in one request.
    pub max_batch_rows: usize,
    /// The requests that are being scored or waiting to be.
    pub max_queue: usize,
    /// What the caps on calls and tokens are for.
    pub budget_period: BudgetPeriod,
    /// Where the sandbox is.
    pub boundary: Boundary,
}
