//! What each kind of call may use, and what the user is told when it uses more.

use std::time::Duration;

use bytesize::ByteSize;
use scorebox_model::text::grouped;
use scorebox_model::{Failure, Limits, code, spelled};

/// An interpreter may compile a whole program in `load`.
const LOAD_FUEL: u64 = 100_000_000_000;
const LOAD_TIMEOUT_MS: u64 = 60_000;
/// Calls beyond the row's budget are refused one by one. A plugin that keeps asking is stopped after this many.
const SPARE_HOST_CALLS: u32 = 10_000;

/// The limits of one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallBudget {
    pub fuel: u64,
    pub timeout_ms: u64,
    pub output_bytes: u64,
    /// `None` if the host is closed to this call.
    pub host_calls: Option<u32>,
}

impl CallBudget {
    /// For `score` and `predict`, on arguments of `bytes` bytes.
    #[inline]
    pub fn for_row(limits: &Limits, bytes: usize) -> Self {
        Self {
            fuel: limits.fuel_for(bytes),
            timeout_ms: limits.timeout_ms,
            output_bytes: limits.output_bytes,
            host_calls: Some(limits.calls.unwrap_or(0).saturating_add(SPARE_HOST_CALLS)),
        }
    }

    /// For calls that are not about a row. Limits that the user lowered must not keep a plugin from starting.
    pub fn for_setup(limits: &Limits, bytes: usize) -> Self {
        let default = Limits::default();
        Self {
            fuel: limits.fuel_for(bytes).max(default.fuel_for(bytes)),
            timeout_ms: limits.timeout_ms.max(default.timeout_ms),
            output_bytes: limits.output_bytes.max(default.output_bytes),
            host_calls: None,
        }
    }

    /// For `load`.
    pub fn for_load(limits: &Limits, bytes: usize) -> Self {
        let setup = Self::for_setup(limits, bytes);
        Self { fuel: setup.fuel.max(LOAD_FUEL), timeout_ms: setup.timeout_ms.max(LOAD_TIMEOUT_MS), ..setup }
    }

    pub fn out_of_fuel(&self) -> Failure {
        let fuel = grouped(self.fuel);
        let message = format!(
            "the plugin used up its {fuel} fuel; raise it with {option}",
            option = spelled!("--fuel or `limits = {{ fuel = … }}`", "limits={{\"fuel\": …}}")
        );
        Failure::new(code::FUEL_EXHAUSTED, message)
    }
}

/// The failure of a call that passed its deadline.
pub fn out_of_time(timeout_ms: u64) -> Failure {
    let limit = humantime::format_duration(Duration::from_millis(timeout_ms));
    let advice = spelled!(
        "raise the limit with --timeout or `limits = {{ timeout = … }}`",
        "raise the limit with limits={{\"timeout\": …}}"
    );
    Failure::new(code::TIMEOUT, format!("the plugin needs more than {limit}; {advice}"))
}

/// The failure of a call whose result or request was larger than `bytes`.
pub fn too_much_output(bytes: u64) -> Failure {
    let limit = ByteSize(bytes);
    let advice = "raise the limit with `limits = { output = … }`";
    Failure::new(code::OUTPUT_LIMIT, format!("the plugin's result or request is larger than {limit}; {advice}"))
}

/// The failure of a call that wanted more memory than `bytes`.
pub fn out_of_memory(bytes: u64) -> Failure {
    let message = format!(
        "the plugin needs more than {} of memory; raise the limit with {option}",
        ByteSize(bytes),
        option = spelled!("--memory or `limits = {{ memory = … }}`", "limits={{\"memory\": …}}")
    );
    Failure::new(code::MEMORY_LIMIT, message)
}
