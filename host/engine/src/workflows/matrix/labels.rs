//! What the runs of a matrix are called. These names are stored and shown, so they must hold no key.

use scorebox_model::secret::redacted;
use scorebox_model::text::excerpt;
use scorebox_registry::without_credentials;
use scorebox_suite::{Combination, MatrixChoice};

const LABEL_CHARS: usize = 48;

/// Each key of `combination` with a short text for its value, unlike that of any other value in `matrix`.
pub fn labels(combination: &Combination, matrix: &[Combination]) -> Vec<(String, String)> {
    let labelled = |(list, choice): (usize, &MatrixChoice)| {
        let text = shown(choice);
        let mut others = matrix.iter().map(|other| &other.choices[list]).filter(|other| other.place != choice.place);
        let is_ambiguous = text.is_empty() || others.any(|other| shown(other) == text);
        let label = if is_ambiguous { format!("#{} {text}", choice.place + 1) } else { text };
        (choice.key.clone(), label.trim_end().to_owned())
    };
    combination.choices.iter().enumerate().map(labelled).collect()
}

fn shown(choice: &MatrixChoice) -> String {
    let text = choice.value.as_str().map_or_else(|| choice.value.to_string(), str::to_owned);
    // A header's value may be a key however it looks.
    if choice.key.contains("headers") || (choice.key == "use" && text.contains("headers")) {
        return String::new();
    }
    excerpt(&redacted(without_credentials(&text)), LABEL_CHARS)
}
