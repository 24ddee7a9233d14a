use scorebox_sdk::{Value, plugin, scorer};

/// True when the answer contains the expected response.
#[scorer]
fn mentions_reference(answer: &str, expected_response: Value<'_>) -> bool {
    answer.contains(expected_response.text())
}

plugin![mentions_reference];
