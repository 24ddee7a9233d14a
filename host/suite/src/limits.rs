//! Limits as the user writes them.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use scorebox_model::Limits;
use serde::Deserialize;

/// The `limits` table. What it leaves out keeps its default.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    /// Roughly, WebAssembly instructions per call.
    pub fuel: Option<u64>,
    /// The memory of an instance, such as `256MiB`.
    pub memory: Option<Size>,
    /// The time of a call, such as `10s`.
    pub timeout: Option<Timeout>,
    /// The size of a call's result, such as `4MiB`.
    pub output: Option<Size>,
    /// Model calls and HTTP requests per row.
    pub calls: Option<u32>,
}

impl LimitSettings {
    /// These settings, with `others` where they are silent.
    pub fn or(&self, others: &Self) -> Self {
        Self {
            fuel: self.fuel.or(others.fuel),
            memory: self.memory.or(others.memory),
            timeout: self.timeout.or(others.timeout),
            output: self.output.or(others.output),
            calls: self.calls.or(others.calls),
        }
    }

    /// `limits` with these settings applied.
    pub fn over(&self, limits: Limits) -> Limits {
        Limits {
            fuel: self.fuel.or(limits.fuel),
            memory_bytes: self.memory.map_or(limits.memory_bytes, |size| size.0),
            timeout_ms: self.timeout.map_or(limits.timeout_ms, |timeout| timeout.0.as_millis() as u64),
            output_bytes: self.output.map_or(limits.output_bytes, |size| size.0),
            calls: self.calls.or(limits.calls),
        }
    }
}

/// A number, or text that holds a number and a unit.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number or text")]
pub enum Quantity {
    Number(f64),
    Text(String),
}

impl Quantity {
    pub fn parse<T: FromStr>(&self) -> Result<T, T::Err> {
        match self {
            Self::Number(number) => number.to_string().parse(),
            Self::Text(text) => text.parse(),
        }
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Quantity")]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0);
        size.map(|size| Self(size.0)).ok_or_else(|| format!("`{text}` is not a size; write it as in `256MiB`"))
    }
}

impl TryFrom<Quantity> for Size {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        quantity.parse()
    }
}

/// A length of time. A bare number is seconds.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Quantity")]
pub struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const RANGE: std::ops::RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_hours(24 * 7);
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|time| RANGE.contains(time));
        duration.map(Self).ok_or_else(|| format!("`{text}` is not a time from 1ms to 7 days; write it as in `10s`"))
    }
}

impl TryFrom<Quantity> for Timeout {
    type Error = String;

    fn try_from(quantity: Quantity) -> Result<Self, String> {
        quantity.parse()
    }
}
