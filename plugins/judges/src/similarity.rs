//! How close two texts are in meaning, by an embedding model.

use scorebox_sdk::{Failure, Feedback, Result, host, scorer};
use serde_json::Value;

use crate::material;

/// The cosine between the embeddings of the answer and of `expected_response`, or of the nearest in a list.
#[scorer(llm, embeds, min = -1, max = 1)]
pub fn semantic_similarity(answer: &str, expected_response: Value) -> Result<Feedback> {
    let references = material::texts(expected_response);
    if references.is_empty() {
        return Err(Failure::missing("the row's `expected_response` is blank"));
    }
    // Providers refuse it, and as an error it would drop out of the mean.
    if answer.trim().is_empty() {
        return Ok(Feedback::new(0.0).rationale("The answer is blank."));
    }
    let texts: Vec<&str> = std::iter::once(answer).chain(references.iter().map(String::as_str)).collect();
    let vectors = host::embed(&texts)?;
    let mut nearest = -1.0;
    for reference in &vectors[1..] {
        nearest = cosine(&vectors[0], reference)?.max(nearest);
    }
    Ok(Feedback::new(nearest))
}

fn cosine(left: &[f32], right: &[f32]) -> Result<f64> {
    let dot =
        |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    let cosine = dot(left, right) / (dot(left, left) * dot(right, right)).sqrt();
    if left.len() != right.len() || cosine.is_nan() {
        return Err(Failure::with_code("PROVIDER_ERROR", "the model's vectors are zero, or of different lengths"));
    }
    Ok(cosine.clamp(-1.0, 1.0))
}
