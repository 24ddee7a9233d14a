//! A run's steps as MLflow params, such as `scorer.NAME.config`, and back.

use indexmap::IndexMap;
use scorebox_model::{Object, OnError, RunSettings, Step, digest};
use scorebox_store::Manifest;
use serde_json::{Value, json};

use crate::names::key;
use crate::runs::Pair;
use crate::text::cut;

const LONGEST_VALUE: usize = 6000;

/// The fields of a step that are logged. Its endpoints, headers and folders stay on this machine.
const TEXT_FIELDS: [&str; 8] = ["name", "source", "entry", "runtime", "digest", "pass_if", "direction", "on_error"];
const JSON_FIELDS: [&str; 3] = ["config", "aggregations", "plan"];

pub(crate) fn of(manifest: &Manifest) -> Vec<Pair> {
    let mut params = Vec::new();
    let scorers = manifest.scorers.iter().map(|step| (format!("scorer.{}", key(&step.name)), step));
    let players = [("predict", &manifest.predict), ("user", &manifest.user)];
    let players = players.into_iter().filter_map(|(prefix, step)| Some((prefix.to_owned(), step.as_ref()?)));
    for (prefix, step) in players.chain(scorers) {
        let whole = json!(step);
        let own = TEXT_FIELDS.iter().chain(&JSON_FIELDS).map(|&field| (field, &whole[field]));
        for (field, value) in own.chain(["model", "inference_params"].map(|field| (field, &whole["access"][field]))) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let is_default = (field == "on_error" && step.on_error == OnError::default()) || text == "{}";
            if !value.is_null() && (field == "config" || !is_default) {
                params.push(Pair::new(key(&format!("{prefix}.{field}")), cut(&text, LONGEST_VALUE)));
            }
        }
    }
    params.push(Pair::new("seed", manifest.seed.to_string()));
    params.push(Pair::new("repeat", manifest.repeat.to_string()));
    let RunSettings { attempts_by, k, .. } = &manifest.settings;
    params.extend(attempts_by.as_ref().map(|tag| Pair::new("attempts_by", cut(tag, LONGEST_VALUE))));
    params.extend((!k.is_empty()).then(|| Pair::new("k", json!(k).to_string())));
    params
}

/// The adapter and the scorers that [`of`] logged.
pub(crate) fn steps(params: &IndexMap<String, String>) -> (Option<Step>, Vec<Step>) {
    let step = |prefix: &str| {
        let text = |field: &str| params.get(&format!("{prefix}.{field}"));
        let parsed = |field: &str| serde_json::from_str::<Value>(text(field)?).ok();
        let mut fields = Object::new();
        fields.extend(TEXT_FIELDS.iter().filter_map(|&field| Some((field.to_owned(), json!(text(field)?)))));
        fields.extend(JSON_FIELDS.iter().filter_map(|&field| Some((field.to_owned(), parsed(field)?))));
        let inference_params = parsed("inference_params").unwrap_or_else(|| json!({}));
        fields.insert("access".to_owned(), json!({ "model": text("model"), "inference_params": inference_params }));
        text("plan").and(serde_json::from_value::<Step>(fields.into()).ok())
    };
    let prefixes = params.keys().filter(|key| key.starts_with("scorer.")).filter_map(|key| key.strip_suffix(".name"));
    (step("predict"), prefixes.filter_map(step).collect())
}

/// What tells MLflow whether two runs used the same scorer.
pub(crate) fn scorer_digest(step: &Step) -> String {
    let definition = json!([step.name, step.digest, step.entry, step.config, step.access.model]);
    format!("sha256:{}", digest(definition.to_string().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_come_back_without_their_endpoints() {
        let mut step = Step { name: "recall@5".to_owned(), pass_if: ">= 0.5".parse().ok(), ..Step::default() };
        step.direction = Some(scorebox_model::Direction::Higher);
        step.on_error = OnError::Fail;
        step.config.insert("k".to_owned(), json!(5));
        step.access.model = Some("openai:/small".to_owned());
        let expected = step.clone();
        step.access.base_url = Some("https://internal.example".to_owned());
        let logged = of(&Manifest { scorers: vec![step], ..Manifest::default() });
        assert_eq!(steps(&logged.into_iter().map(|pair| (pair.key, pair.value)).collect()), (None, vec![expected]));
    }
}
