//! A run folder may come from anyone, and is shown to anyone. So it cannot grant anything, and it holds no secret.

mod answers;
mod dataset_permit;
mod plugins;
mod privileges;
mod results;
mod settings;
mod vault;

pub use answers::SealedAnswers;
pub use dataset_permit::DatasetPermit;
pub use plugins::{RunPlugins, plugin_bytes};
pub use privileges::{has_confined, has_raised_limits, inherit, is_privileged, recall, remember, restore_step};
pub use results::redact_call;
pub use settings::{learn_keys_of, learn_keys_of_steps, without_secrets};
pub use vault::Vault;
