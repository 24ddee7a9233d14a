//! Which scorer each feedback name belongs to, so that none can give another's results.

use std::collections::HashMap;

use scorebox_model::Step;

/// By the scorers' positions.
#[derive(Clone, Default)]
pub struct NameOwners(HashMap<String, usize>);

impl NameOwners {
    pub fn insert(&mut self, name: &str, scorer: usize) {
        self.0.insert(name.to_owned(), scorer);
    }

    /// Whether `name` has no owner yet. An error if it, or a name that it lies below, is another scorer's.
    pub fn is_free(&self, name: &str, scorer: usize, scorers: &[Step]) -> Result<bool, String> {
        let above = || name.match_indices('/').find_map(|(slash, _)| self.0.get(&name[..slash]));
        match self.0.get(name).or_else(above) {
            Some(&owner) if owner != scorer => Err(format!(
                "its feedback name `{name}` belongs to the scorer `{}`; rename one of them",
                scorers[owner].name
            )),
            _ => Ok(!self.0.contains_key(name)),
        }
    }
}
