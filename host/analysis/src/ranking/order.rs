//! The runs in order on one feedback, each tested against the best.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use scorebox_model::{Direction, mean};
use scorebox_store::Column;
use serde::Serialize;

use crate::attempts::Tasks;
use crate::compare::{MIN_PAIRED, Pairing, Pairs, Side, Standard, pair_rows};
use crate::statistics::interval::of_mean;
use crate::statistics::{ALPHA, paired};
use crate::summary::Metrics;
use crate::{Change, Error, Interval, Quantity};

/// One run on one feedback.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Place {
    pub run_id: String,
    /// Over all its rows that have a value, as in its own summary.
    pub mean: f64,
    pub ci95: Option<Interval>,
    /// Against the best, corrected for the number of runs.
    pub p_value: Option<f64>,
    pub standing: Standing,
    /// The rows that have a value.
    pub rows: u64,
    pub of: Quantity,
    pub direction: Direction,
    /// Its place among the runs.
    #[serde(skip)]
    pub run: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Best,
    /// It cannot be told from the best.
    Tied,
    Behind,
    /// Errors or skips left it too few of the others' rows. It must not gain by leaving out the hard ones.
    TooFewRows,
}

/// The pairing of any two runs, made when it is first needed.
pub(super) struct Pairings<'a> {
    sides: &'a [Side<'a>],
    /// For runs with the rows of the first, which is the rule.
    of_same_rows: OnceLock<Arc<Pairing>>,
    others: Vec<OnceLock<Arc<Pairing>>>,
}

impl<'a> Pairings<'a> {
    pub fn new(sides: &'a [Side<'a>]) -> Self {
        Self { sides, of_same_rows: OnceLock::new(), others: vec![OnceLock::new(); sides.len() * sides.len()] }
    }

    pub fn of(&self, base: usize, candidate: usize) -> Result<Arc<Pairing>, Error> {
        let dataset = |run: usize| &self.sides[run].run.manifest().dataset;
        let rows = |run: usize| self.sides[run].scores.rows;
        let has_first_rows = |run: usize| dataset(run).has_same_cases(dataset(0)) && rows(run) == rows(0);
        if has_first_rows(base) && has_first_rows(candidate) {
            let pairing = self.of_same_rows.get_or_init(|| Arc::new(Pairing::of_same_rows(self.sides[0].scores.rows)));
            return Ok(pairing.clone());
        }
        let known = &self.others[base * self.sides.len() + candidate];
        if let Some(pairing) = known.get() {
            return Ok(pairing.clone());
        }
        let pairing = Arc::new(pair_rows(self.sides[base], self.sides[candidate])?);
        Ok(known.get_or_init(|| pairing).clone())
    }
}

/// The runs that have numbers or verdicts for the feedback `name`, best first.
pub(super) fn places(name: &str, sides: &[Side<'_>], pairings: &Pairings<'_>) -> Result<Vec<Place>, Error> {
    let columns: Vec<Option<(Side<'_>, &Column)>> =
        sides.iter().map(|side| Some((*side, side.scores.column(name)?))).collect();
    let standard = Standard::of(&Vec::from_iter(columns.iter().copied().flatten()));
    let measured = columns.par_iter().enumerate().filter_map(|(run, found)| Some(measure(run, (*found)?, standard)));
    let mut places: Vec<Place> = measured.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();

    let most_rows = places.iter().map(|place| place.rows).max().unwrap_or(0) as f64;
    let has_too_few = |place: &Place| (place.rows as f64) < MIN_PAIRED * most_rows;
    let merit = |place: &Place| place.direction.sign() * place.mean;
    places.sort_by(|left, right| has_too_few(left).cmp(&has_too_few(right)).then(merit(right).total_cmp(&merit(left))));
    let Some((best, others)) = places.split_first_mut() else { return Ok(places) };
    best.standing = Standing::Best;

    let gain_of_best = |other: &Place| -> Result<Option<Change>, Error> {
        let Some(both) = columns[other.run].zip(columns[best.run]) else { return Ok(None) };
        let change = Pairs::by(standard, both.into(), &*pairings.of(other.run, best.run)?).whole_change();
        Ok(change.filter(|change| change.is_paired_enough(MIN_PAIRED)))
    };
    let changes = others.par_iter().map(gain_of_best).collect::<Result<Vec<_>, _>>()?;
    let tested: Vec<(&mut Place, Change)> =
        others.iter_mut().zip(changes).filter_map(|(place, change)| Some((place, change?))).collect();
    let p_values = Vec::from_iter(tested.iter().map(|(_, change)| change.p_value.unwrap_or(1.0)));
    for ((place, change), p_value) in tested.into_iter().zip(paired::corrected(&p_values)) {
        place.p_value = Some(p_value);
        place.standing = if p_value < ALPHA && change.is_gain() { Standing::Behind } else { Standing::Tied };
    }
    Ok(places)
}

/// A place that has not been tested yet.
fn measure(run: usize, (side, column): (Side<'_>, &Column), standard: Standard) -> Result<Option<Place>, Error> {
    let manifest = side.run.manifest();
    let clusters = standard.clusters(side, column);
    let (centre, ci95) = if standard.direction.is_some() {
        Metrics::new(manifest, side.scores, &Tasks::of(side.run)?, &[]).mean_of(column)
    } else {
        let passes =
            mean(clusters.iter().map(|row| row.sum)).zip(mean(clusters.iter().map(|row| f64::from(row.count))));
        let share = passes.map(|(passes, verdicts)| passes / verdicts);
        (share, share.and_then(|share| of_mean(share, clusters.iter().copied(), true)))
    };
    Ok(centre.map(|mean| Place {
        run_id: manifest.id.clone(),
        mean,
        ci95,
        p_value: None,
        standing: Standing::TooFewRows,
        rows: clusters.len() as u64,
        of: if standard.direction.is_some() { Quantity::Values } else { Quantity::Passes },
        direction: standard.direction.unwrap_or(Direction::Higher),
        run,
    }))
}
