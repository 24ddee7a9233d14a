//! What lies around a script, and would change its results if it silently went without.

use scorebox_model::Failure;

/// Knows what a guest was granted, and what it was not.
pub trait Surroundings: Send + Sync {
    /// The names and values of its variables.
    fn variables(&self) -> Vec<(String, String)>;

    /// An error if what the guest looked for in vain exists outside. `lookup` is untrusted JSON.
    fn check_missing(&self, lookup: &str) -> Result<(), Failure>;
}
