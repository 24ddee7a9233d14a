use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One of MLflow's ways to turn a feedback's values into a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregation {
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The plain mean.
    Mean,
    /// The middle value, or the mean of the middle two.
    Median,
    /// The variance, divided by n.
    Variance,
    /// The 90th percentile, interpolated linearly.
    P90,
}
