//! Measuring a scorer against people's labels.

use scorebox_analysis::{Calibration, field_labels};
use scorebox_suite::{LabelsRef, RunRef};

use crate::engine::Engine;
use crate::error::{Result, ensure};

/// Sets the feedback `scorer` of `run` against `labels`, and quotes up to `examples` rows on which they disagree.
pub fn calibrate(
    engine: &Engine,
    run: &RunRef,
    scorer: &str,
    labels: &LabelsRef,
    min_kappa: Option<f64>,
    examples: usize,
) -> Result<Calibration> {
    ensure!(min_kappa.is_none_or(|kappa| (-1.0..=1.0).contains(&kappa)), "kappa is a number from -1 to 1");
    let run = engine.find_run(run)?;
    let labels = match labels {
        LabelsRef::Field(field) => field_labels(&run, field)?,
        LabelsRef::Mlflow(name) => engine.mlflow()?.human_labels(&run, name)?,
    };
    Ok(scorebox_analysis::calibrate(&run, scorer, &labels, min_kappa, examples)?)
}
