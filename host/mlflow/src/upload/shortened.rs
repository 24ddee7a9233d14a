//! The user's texts that are longer than MLflow takes.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use scorebox_model::text::excerpt;

use crate::text::cut;

/// Of a run or a tag.
pub(super) const LONGEST_NAME: usize = 250;

const MAX_NAMED: usize = 5;

/// Cuts them, and remembers which they were. Clones share that.
#[derive(Clone, Default)]
pub(crate) struct Shortened(Arc<Mutex<BTreeSet<String>>>);

impl Shortened {
    /// `text` within `limit` characters. It belongs to the `kind` of thing that has this `name`.
    pub fn fit(&self, kind: &str, name: &str, text: &str, limit: usize) -> String {
        let fitted = cut(text, limit);
        if fitted != text {
            let mut named = self.0.lock().expect("nothing panics under the lock");
            if named.len() <= MAX_NAMED {
                named.insert(format!("the {kind} `{}`", excerpt(name, 40)));
            }
        }
        fitted
    }

    pub fn note(&self) -> Option<String> {
        let named = self.0.lock().expect("nothing panics under the lock");
        let list = Vec::from_iter(named.iter().take(MAX_NAMED).map(String::as_str)).join(", ");
        let more = if named.len() > MAX_NAMED { " and more" } else { "" };
        (!list.is_empty())
            .then(|| format!("Too long for MLflow, and cut there: {list}{more}. The run folder has them whole."))
    }
}
