//! Each feedback name belongs to one step.

use std::collections::HashMap;

use anyhow::{Result, bail};
use scorebox_model::Step;

use crate::runner::Runner;

/// Refuses two steps of one name, and moves feedback that several declare behind the name of each renamed one.
pub fn separate(runners: &mut [Runner]) -> Result<()> {
    let names_of = |step: &Step| -> Vec<String> {
        step.plan.feedback.iter().filter_map(|declared| declared.name.clone()).chain([step.name.clone()]).collect()
    };
    let all_names: Vec<String> = runners.iter().flat_map(|runner| names_of(&runner.step)).collect();
    let is_shared = |name: &String| all_names.iter().filter(|other| *other == name).count() > 1;
    let mut owners: HashMap<String, String> = HashMap::new();
    for Runner { step, .. } in runners {
        step.prefixed =
            step.name != step.entry && step.plan.feedback.iter().flat_map(|declared| &declared.name).any(is_shared);
        for name in step.plan.feedback.iter_mut().flat_map(|declared| &mut declared.name).filter(|_| step.prefixed) {
            *name = format!("{}/{name}", step.name);
        }
        let label =
            if step.source == step.entry { step.source.clone() } else { format!("{}#{}", step.source, step.entry) };
        for name in names_of(step) {
            if let Some(owner) = owners.insert(name.clone(), label.clone()) {
                bail!(
                    "{owner} and {label} both give the feedback `{name}`; rename one, as in '{label}(name=\"{name}_2\")'"
                );
            }
        }
    }
    Ok(())
}
