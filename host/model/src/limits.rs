use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What one call into a plugin may use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Roughly, WebAssembly instructions. Without it, the allowance grows with the row.
    pub fuel: Option<u64>,
    /// The linear memory of an instance, in bytes.
    pub memory_bytes: u64,
    /// The time that the plugin itself runs, in milliseconds. Waiting for a model or a server does not count.
    pub timeout_ms: u64,
    /// The size of a result or of a request to the host, in bytes.
    pub output_bytes: u64,
    /// Model calls and HTTP requests. Without it, the engine picks a number that fits the entry.
    pub calls: Option<u32>,
}

impl Limits {
    /// Under a second of a current core.
    const BASE_FUEL: u64 = 5_000_000_000;
    /// About twenty times what a Python scorer spends on splitting and comparing a byte.
    const FUEL_PER_BYTE: u64 = 10_000;

    /// The fuel for a call whose arguments have `bytes` bytes.
    #[inline]
    pub fn fuel_for(&self, bytes: usize) -> u64 {
        self.fuel.unwrap_or(Self::BASE_FUEL + Self::FUEL_PER_BYTE * bytes as u64)
    }

    /// `timeout_ms` as a duration.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { fuel: None, memory_bytes: 256 << 20, timeout_ms: 10_000, output_bytes: 4 << 20, calls: None }
    }
}
