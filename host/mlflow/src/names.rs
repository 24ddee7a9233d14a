//! The names that MLflow takes for metrics, params and tags.

use scorebox_model::digest;
use scorebox_model::text::printable;

const LONGEST_KEY: usize = 250;

fn is_allowed(c: char) -> bool {
    c.is_alphanumeric() || "_-.:/ ".contains(c)
}

/// Checks that MLflow takes `name` as a metric, or says what it does not take.
pub fn check_metric_name(name: &str) -> Result<(), String> {
    let fault = if let Some(c) = name.chars().find(|&c| !is_allowed(c)) {
        format!("it has {c:?}; use letters, digits, spaces and _ - . : /")
    } else if name.starts_with("..") || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        "it starts with `..`, or a part between slashes is empty or only dots".to_owned()
    } else if name.chars().count() > LONGEST_KEY {
        format!("it is longer than {LONGEST_KEY} characters")
    } else {
        return Ok(());
    };
    Err(format!("MLflow does not take `{}` as a metric name: {fault}", printable(name)))
}

/// `name` if MLflow takes it, and otherwise its [`plain_key`].
pub(crate) fn key(name: &str) -> String {
    check_metric_name(name).map_or_else(|_| plain_key(name), |()| name.to_owned())
}

/// A likeness of `name` that any server takes. A hash at its end keeps different names apart.
pub(crate) fn plain_key(name: &str) -> String {
    let plain = |part: &str| -> String {
        let kept = part.chars().map(|c| if c.is_ascii_alphanumeric() || "- ".contains(c) { c } else { '_' });
        if part.is_empty() { "_".to_owned() } else { kept.collect() }
    };
    let mut key = name.split('/').map(plain).collect::<Vec<_>>().join("/");
    key.truncate(LONGEST_KEY - 9);
    format!("{key}-{}", &digest(name.as_bytes())[..8])
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn names_are_judged_as_mlflow_judges_them() {
        for good in ["a/mean", "größe 1:2/p90", "a.b-c_d", "a/..b"] {
            assert_eq!(key(good), good);
        }
        for bad in ["recall@5", "", "/a", "a//b", "a/", "a/../b", "..a", &"a".repeat(251)] {
            assert!(check_metric_name(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn every_name_gets_a_valid_key_of_its_own() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut names = HashMap::new();
        for _ in 0..3000 {
            let length = if random.bool() { random.usize(..5) } else { random.usize(235..260) };
            let name: String = (0..length).map(|_| random.choice(['a', '/', '.', '@', '+', 'é']).unwrap()).collect();
            assert_eq!(check_metric_name(&key(&name)), Ok(()));
            assert_eq!(*names.entry(key(&name)).or_insert(name.clone()), name);
        }
    }
}
