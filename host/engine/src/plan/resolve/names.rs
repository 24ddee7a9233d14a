//! Each feedback name belongs to one step.

use std::collections::HashMap;

use anyhow::{Result, bail};
use scorebox_model::Step;

use crate::backend::Runner;

/// Refuses a name that two steps have, after moving the feedback of each renamed step out of the others' way.
pub fn separate(runners: &mut [Runner]) -> Result<()> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    runners
        .iter()
        .flat_map(|runner| names_of(&runner.step))
        .for_each(|name| *uses.entry(name.clone()).or_default() += 1);
    let mut owners: HashMap<String, String> = HashMap::new();
    for Runner { step, .. } in runners {
        if step.name != step.entry {
            let is_shared = step.plan.feedback.iter().flat_map(|declared| &declared.name).any(|name| uses[name] > 1);
            follow_name(step, is_shared);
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

fn names_of(step: &Step) -> impl Iterator<Item = &String> {
    step.plan.feedback.iter().flat_map(|declared| &declared.name).chain([&step.name])
}

/// `ENTRY/PART` becomes `NAME/PART`, as in MLflow. If any is shared, so does each other name.
fn follow_name(step: &mut Step, is_shared: bool) {
    for name in step.plan.feedback.iter_mut().flat_map(|declared| &mut declared.name) {
        let part = name.strip_prefix(&step.entry).and_then(|rest| rest.strip_prefix('/'));
        if let Some(renamed) = part.or(is_shared.then_some(name)).map(|part| format!("{}/{part}", step.name)) {
            step.renamed.insert(std::mem::replace(name, renamed.clone()), renamed);
        }
    }
}
