//! Paths into JSON, such as `choices.0.message.content` or `$.choices[0].message.content`.

use serde_json::Value;

/// The value at `path`, or what was found in its place.
pub fn follow<'a>(root: &'a Value, path: &str) -> Result<&'a Value, String> {
    let mut steps = path.strip_prefix('$').unwrap_or(path).split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.try_fold(root, |value, step| match value {
        Value::Object(members) => members.get(step).ok_or_else(|| {
            let keys: Vec<&str> = members.keys().map(String::as_str).take(20).collect();
            format!("there is no `{step}` among the keys [{}]", keys.join(", "))
        }),
        Value::Array(items) => {
            let index = step.parse::<isize>().ok().and_then(|index| match index {
                0.. => Some(index.unsigned_abs()),
                _ => items.len().checked_add_signed(index),
            });
            index
                .and_then(|index| items.get(index))
                .ok_or_else(|| format!("a list of {} has no item `{step}`", items.len()))
        }
        _ => Err(format!("`{step}` is sought in a value that is neither an object nor a list")),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_spellings_lead_to_the_value_and_a_miss_lists_the_keys() {
        let reply = json!({ "choices": [{ "text": "a" }, { "text": "b" }] });
        for path in ["choices.1.text", "$.choices[1].text", "choices[-1].text"] {
            assert_eq!(follow(&reply, path).unwrap(), "b");
        }
        assert!(follow(&reply, "answer").unwrap_err().contains("[choices]"));
        assert!(follow(&reply, "choices.-3").is_err());
    }
}
