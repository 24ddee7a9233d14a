//! Whether one run is the best on the whole.

use indexmap::{IndexMap, IndexSet};
use scorebox_model::text::counted;

use super::app::RankedRun;
use super::order::{Place, Standing};
use crate::markdown::quoted;
use crate::statistics::ALPHA;

/// The winner's id, and a sentence that names it or says why there is none.
pub(super) fn find(
    feedback: &IndexMap<String, Vec<Place>>,
    runs: &[RankedRun],
    is_finished: bool,
) -> (Option<String>, String) {
    match decide(feedback, runs, is_finished) {
        Ok((run, wins)) => {
            let sentence = format!("The winner is `{}`: it beats every other run on {}.", run.label, quoted(wins));
            (Some(run.run_id.clone()), sentence)
        }
        Err(reason) => (None, format!("There is no winner: {reason}.")),
    }
}

fn decide<'a>(
    feedback: &'a IndexMap<String, Vec<Place>>,
    runs: &'a [RankedRun],
    is_finished: bool,
) -> Result<(&'a RankedRun, Vec<&'a String>), String> {
    if !is_finished {
        return Err("not every run has finished".to_owned());
    }
    if runs.len() < 2 {
        return Err("there is only one run".to_owned());
    }
    // Each feedback is another chance for a run to lead by luck.
    let level = ALPHA / feedback.len() as f64;
    let wins: Vec<_> = feedback.iter().filter(|(_, places)| is_won(places, runs.len(), level)).collect();
    let Some((name, places)) = wins.first() else { return Err(why_undecided(feedback, runs)) };
    let run = places[0].run;
    let label = &runs[run].label;
    for (other, places) in feedback {
        let standing = places.iter().find(|place| place.run == run).map(|place| place.standing);
        if standing == Some(Standing::Behind) {
            let leader = &runs[places[0].run].label;
            return Err(format!("`{label}` is the best on `{name}`, but is behind `{leader}` on `{other}`"));
        }
        if matches!(standing, None | Some(Standing::TooFewRows)) {
            return Err(format!("`{label}` is the best on `{name}`, but has too few values of `{other}`"));
        }
    }
    Ok((&runs[run], wins.into_iter().map(|(name, _)| name).collect()))
}

fn is_won(places: &[Place], runs: usize, level: f64) -> bool {
    let is_beaten = |place: &Place| place.standing == Standing::Behind && place.p_value.is_some_and(|p| p < level);
    places.len() == runs && places[1..].iter().all(is_beaten)
}

fn why_undecided(feedback: &IndexMap<String, Vec<Place>>, runs: &[RankedRun]) -> String {
    if let Some((name, places)) = feedback.iter().find(|(_, places)| is_won(places, runs.len(), ALPHA)) {
        let (label, chances) = (&runs[places[0].run].label, feedback.len());
        return format!("`{label}` leads on `{name}`, but with {chances} feedbacks that may be chance");
    }
    let mut contenders: IndexSet<usize> = (0..runs.len()).collect();
    for (name, places) in feedback {
        let is_ranked = |run: &usize| places.iter().any(|its| its.run == *run && its.standing != Standing::TooFewRows);
        if let Some(run) = (0..runs.len()).find(|run| !is_ranked(run)) {
            return format!("`{}` has too few values of `{name}` to be ranked", runs[run].label);
        }
        contenders.retain(|run| places.iter().any(|place| place.run == *run && place.standing != Standing::Behind));
    }
    let labels = quoted(contenders.iter().map(|run| &runs[*run].label));
    match contenders.len() {
        _ if feedback.is_empty() => "no feedback has numbers or verdicts".to_owned(),
        0 => "each run is behind on some feedback".to_owned(),
        1 => format!("{labels} alone is behind on nothing, but it beats all others on no feedback"),
        all if all == runs.len() => format!("these rows cannot tell the {} apart", counted(all as u64, "run")),
        _ => format!("these rows cannot tell {labels} apart"),
    }
}
