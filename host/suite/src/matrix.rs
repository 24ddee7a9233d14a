//! `[matrix]`: lists of values for keys of `predict`, and the adapter that each combination of them gives.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::Object;
use serde_json::Value;

use crate::reference::PromptRef;
use crate::spec::Spec;
use crate::table::from_toml;

const MAX_RUNS: usize = 100;

/// One run of a matrix.
#[derive(Clone, Debug)]
pub struct Combination {
    /// What it takes from each list.
    pub choices: Vec<MatrixChoice>,
    /// The adapter with those values.
    pub predict: Spec,
    /// That adapter's prompt.
    pub prompt: Option<PromptRef>,
}

/// One value of one list.
#[derive(Clone, Debug)]
pub struct MatrixChoice {
    /// The key, with dots if it lies within a table.
    pub key: String,
    /// The value's place in its list.
    pub place: usize,
    /// The value.
    pub value: Value,
}

/// Every combination, the first list changing slowest. Without `predict`, paths start from `folder`.
pub(crate) fn combinations(matrix: Object, predict: Option<&Spec>, folder: &Path) -> Result<Vec<Combination>> {
    if matrix.is_empty() {
        return Ok(Vec::new());
    }
    ensure!(
        predict.is_some() || matrix.contains_key("use"),
        "`matrix` varies the keys of the adapter, and there is none; name one as `predict`, or list several under \
         `matrix.use`"
    );
    let mut chosen: Vec<Vec<MatrixChoice>> = vec![Vec::new()];
    for (key, values) in lists(matrix, "")? {
        ensure!(
            chosen.len() * values.len() <= MAX_RUNS,
            "`matrix` has over {MAX_RUNS} combinations; shorten its lists, or split it"
        );
        let mut longer = Vec::new();
        for earlier in &chosen {
            for (place, value) in values.iter().enumerate() {
                let choice = MatrixChoice { key: key.clone(), place, value: value.clone() };
                longer.push(earlier.iter().cloned().chain([choice]).collect());
            }
        }
        chosen = longer;
    }
    let unnamed = Spec { folder: folder.to_owned(), ..Spec::default() };
    let combine = |choices: Vec<MatrixChoice>| {
        let values = choices.iter().map(|choice| (choice.key.as_str(), choice.value.clone()));
        let predict = predict.unwrap_or(&unnamed).with(values).context("in `matrix`")?;
        Ok(Combination { prompt: PromptRef::of(&predict)?, predict, choices })
    };
    chosen.into_iter().map(combine).collect()
}

/// Each list under its dotted key.
fn lists(table: Object, prefix: &str) -> Result<Vec<(String, Vec<Value>)>> {
    let mut found = Vec::new();
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        match value {
            Value::Object(inner) => found.extend(lists(inner, &format!("{key}."))?),
            Value::Array(values) if values.is_empty() => {
                bail!("`matrix.{key}` is empty; list its values, or remove it")
            }
            Value::Array(values) => found.push((key, values)),
            _ => bail!("`matrix.{key}` is one value; write a list of them in brackets, or move it to `predict`"),
        }
    }
    Ok(found)
}

/// Reads `KEY=A,B` or `KEY=[A, B]`. In the first form, text needs no quotes.
pub fn parse_matrix_flag(text: &str) -> Result<(String, Value), String> {
    let (key, values) = text.split_once('=').ok_or("write it as in model=openai:/gpt-6-luna,ollama:/qwen3")?;
    let list = if values.trim_start().starts_with('[') {
        let list = values.trim().parse().map_err(|cause: toml::de::Error| format!("not TOML: {}", cause.message()))?;
        from_toml(list)
    } else {
        values.split(',').map(str::trim).map(|value| value.parse().map_or_else(|_| value.into(), from_toml)).collect()
    };
    Ok((key.trim().to_owned(), list))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expand(matrix: Value, predict: &str) -> Result<Vec<Combination>> {
        combinations(matrix.as_object().unwrap().clone(), Some(&predict.parse()?), Path::new(""))
    }

    #[test]
    fn a_value_replaces_its_key_and_leaves_the_rest() {
        let matrix = json!({ "prompt": ["a.md", "b.md"], "inference_params": { "temperature": [0, 1] } });
        let all = expand(matrix, "chat(model='openai:/m', prompt='old.md', inference_params={seed=4})").unwrap();
        assert_eq!(all.len(), 4);
        assert_eq!(all[1].prompt, Some(PromptRef::File("a.md".into())));
        assert_eq!(all[1].predict.model.as_deref(), Some("openai:/m"));
        assert_eq!(Value::Object(all[1].predict.inference_params.clone()), json!({ "seed": 4, "temperature": 1 }));
    }

    #[test]
    fn the_adapter_itself_can_vary() {
        let all = expand(json!({ "use": ["one.py#app", "two.py(depth=2)"] }), "old.py#app(top=3)").unwrap();
        assert_eq!(all[0].predict.label(), "one.py#app");
        assert_eq!(Value::Object(all[1].predict.config.clone()), json!({ "depth": 2, "top": 3 }));
    }

    #[test]
    fn a_mistake_is_named() {
        let error = |matrix| format!("{:#}", expand(matrix, "chat").unwrap_err());
        assert!(error(json!({ "model": "one" })).contains("`matrix.model` is one value"));
        assert!(error(json!({ "model": [] })).contains("is empty"));
        assert!(error(json!({ "model": [7] })).contains("`model`"));
        assert!(error(json!({ "a": vec![0; 11], "b": vec![0; 10] })).contains("over 100"));
    }

    #[test]
    fn a_flag_keeps_the_types_of_its_values() {
        assert_eq!(parse_matrix_flag("k=openai:/m, 0.5,true").unwrap().1, json!(["openai:/m", 0.5, true]));
        assert_eq!(parse_matrix_flag("k=['a,b', '1']").unwrap().1, json!(["a,b", "1"]));
    }
}
