//! One feedback on the paired rows of two runs.

use scorebox_model::{Direction, Step, Threshold, mean};
use scorebox_store::{Column, EntryValue, ScoreEntry};

use super::side::Side;
use super::{Change, Pairing, Quantity, Trend};
use crate::statistics::interval::Cluster;
use crate::statistics::paired::{Paired, Scale, Test};
use crate::summary::is_binary;

/// One row of the candidate and its partner, of which at least one has a value. The base comes first.
#[derive(Clone, Copy)]
pub(crate) struct RowPair {
    pub row: u32,
    values: [Cluster; 2],
    passes: [Cluster; 2],
}

/// How one quantity is compared.
#[derive(Clone, Copy)]
struct Method {
    of: Quantity,
    direction: Direction,
    test: Test,
    scale: Scale,
}

pub(crate) struct Pairs {
    pub rows: Vec<RowPair>,
    /// The base's rows that have a value and no partner.
    pub lost_rows: Vec<u32>,
    main: Method,
    /// For numbers that also pass and fail.
    pass_rate: Option<Method>,
}

/// What is good in a feedback. One standard holds for all runs, so that moving it is not taken for a change in the app.
#[derive(Clone, Copy)]
pub(crate) struct Standard {
    pass_if: Option<Threshold>,
    /// There is none where values fail on both sides of those that pass. Only the passes then count.
    pub direction: Option<Direction>,
    is_binary: bool,
    span: f64,
}

impl Standard {
    /// That of the last run whose scorer says what is good. A run from MLflow may not.
    pub fn of(sides: &[(Side<'_>, &Column)]) -> Self {
        let name = &sides[0].1.name;
        let steps: Vec<&Step> = sides.iter().rev().map(|(side, column)| side.step(column)).collect();
        let has_a_say = |step: &&&Step| step.pass_if.is_some() || step.stated_direction(name).is_some();
        let step = steps.iter().find(has_a_say).unwrap_or(&steps[0]);
        let entries = sides.iter().flat_map(|(_, column)| &column.entries);
        let numbers = entries.filter(|entry| entry.value() != EntryValue::Error);
        let verdicts = numbers.filter_map(|entry| entry.number().zip(verdict(entry, step.pass_if)));
        let [least, most] = step.range(name);
        Self {
            pass_if: step.pass_if,
            direction: step.good_direction(name, verdicts),
            is_binary: sides.iter().all(|(_, column)| is_binary(&column.entries)),
            span: most - least,
        }
    }

    /// What is compared on each row of `column` that has it: the values, or else the passes.
    pub fn clusters(self, side: Side<'_>, column: &Column) -> Vec<Cluster> {
        let totals = by_row(side, column, self.pass_if).map(|(_, totals)| totals);
        let clusters = totals.map(|totals| if self.direction.is_some() { totals.values } else { totals.passes });
        clusters.filter(|cluster| cluster.count > 0).collect()
    }
}

impl Pairs {
    pub fn new(sides: [(Side<'_>, &Column); 2], pairing: &Pairing) -> Self {
        Self::by(Standard::of(&sides), sides, pairing)
    }

    pub fn by(standard: Standard, sides: [(Side<'_>, &Column); 2], pairing: &Pairing) -> Self {
        let [before, after] = sides.map(|(side, column)| by_row(side, column, standard.pass_if));
        let mut partnered = Vec::new();
        let mut lost_rows = Vec::new();
        for (row, totals) in before {
            match pairing.partners_of_base[row as usize] {
                Some(partner) => partnered.push((partner, totals)),
                None if totals.values.count > 0 => lost_rows.push(row),
                None => {}
            }
        }
        partnered.sort_unstable_by_key(|(row, _)| *row);
        let rows = join(partnered, after);

        let (main, pass_rate) = match standard.direction {
            None => (Method::of_shares(Quantity::Passes, Direction::Higher, &rows), None),
            Some(direction) if standard.is_binary => (Method::of_shares(Quantity::Values, direction, &rows), None),
            Some(direction) => {
                let scale = Scale::Span(standard.span);
                let values = Method { of: Quantity::Values, direction, test: Test::PairedT, scale };
                (values, Some(Method::of_shares(Quantity::Passes, Direction::Higher, &rows)))
            }
        };
        Self { rows, lost_rows, main, pass_rate }
    }

    /// The base's and the candidate's values on each row, of which single zeros and ones are passes and fails.
    #[cfg(test)]
    pub fn of_values(values: Vec<[Cluster; 2]>) -> Self {
        let is_pass_or_fail = values.iter().flatten().all(|row| row.count == 1 && row.sum.fract() == 0.0);
        let test = if is_pass_or_fail { Test::Mcnemar } else { Test::PairedT };
        let rows = (0..).zip(values).map(|(row, values)| RowPair { row, values, passes: Default::default() }).collect();
        let main = Method { of: Quantity::Values, direction: Direction::Higher, test, scale: Scale::Span(f64::MAX) };
        Self { rows, lost_rows: Vec::new(), main, pass_rate: None }
    }

    /// Each row that changed, with its gain.
    pub fn changed_rows(&self) -> impl Iterator<Item = (u32, f64)> {
        self.rows.iter().filter_map(|pair| Some((pair.row, self.gain(pair).filter(|gain| *gain != 0.0)?)))
    }

    /// How much better the candidate did on a row that has both values. A changed verdict decides which way it went.
    fn gain(&self, pair: &RowPair) -> Option<f64> {
        let gain = self.main.gain(pair)?;
        match self.pass_rate.and_then(|method| method.gain(pair)) {
            Some(flip) if flip != 0.0 && gain * flip <= 0.0 => Some(flip),
            _ => Some(gain),
        }
    }

    /// The change over all rows.
    pub fn whole_change(&self) -> Option<Change> {
        self.change(&self.rows, self.lost_rows.len())
    }

    /// The change over `rows`, which are some of these, and beside which the base had `lost` rows with a value.
    pub fn change(&self, rows: &[RowPair], lost: usize) -> Option<Change> {
        let mut change = self.main.change(rows, lost, |pair| self.gain(pair))?;
        if let Some(method) = self.pass_rate {
            change.pass_rate = method.change(rows, lost, |pair| method.gain(pair)).map(Box::new);
            change.verdict = change.trend();
        }
        Some(change)
    }
}

fn verdict(entry: &ScoreEntry, pass_if: Option<Threshold>) -> Option<bool> {
    match (pass_if, entry.number()) {
        (Some(threshold), Some(number)) if entry.value() != EntryValue::Error => Some(threshold.admits(number)),
        _ => entry.passed,
    }
}

#[derive(Clone, Copy, Default)]
struct RowTotals {
    values: Cluster,
    passes: Cluster,
}

impl RowTotals {
    fn of(entries: &[ScoreEntry], pass_if: Option<Threshold>) -> Self {
        let mut totals = Self::default();
        for entry in entries {
            if let Some(number) = entry.number() {
                totals.values.add(number);
            }
            if let Some(passed) = verdict(entry, pass_if) {
                totals.passes.add(f64::from(passed));
            }
        }
        totals
    }
}

/// Only the rows that `column` has, in order, as a run may have more columns than rows.
fn by_row(side: Side<'_>, column: &Column, pass_if: Option<Threshold>) -> impl Iterator<Item = (u32, RowTotals)> {
    let repeat = side.scores.repeat;
    let rows = column.entries.chunk_by(move |left, right| left.slot / repeat == right.slot / repeat);
    rows.map(move |entries| (entries[0].slot / repeat, RowTotals::of(entries, pass_if)))
}

/// The rows with a value on either side. Both sides are in the order of the candidate's rows.
fn join(base: Vec<(u32, RowTotals)>, candidate: impl Iterator<Item = (u32, RowTotals)>) -> Vec<RowPair> {
    let mut rows = Vec::new();
    let mut push = |row: u32, base: RowTotals, candidate: RowTotals| {
        if base.values.count + candidate.values.count > 0 {
            let values = [base.values, candidate.values];
            rows.push(RowPair { row, values, passes: [base.passes, candidate.passes] });
        }
    };
    let mut base = base.into_iter().peekable();
    for (row, after) in candidate {
        while let Some((earlier, before)) = base.next_if(|(other, _)| *other < row) {
            push(earlier, before, RowTotals::default());
        }
        let before = base.next_if(|(other, _)| *other == row).map(|(_, before)| before);
        push(row, before.unwrap_or_default(), after);
    }
    for (row, before) in base {
        push(row, before, RowTotals::default());
    }
    rows
}

impl RowPair {
    fn sides(&self, of: Quantity) -> [Cluster; 2] {
        match of {
            Quantity::Values => self.values,
            Quantity::Passes => self.passes,
        }
    }
}

impl Method {
    /// For a quantity that is always 0 or 1.
    fn of_shares(of: Quantity, direction: Direction, rows: &[RowPair]) -> Self {
        let is_one_per_row = rows.iter().flat_map(|pair| pair.sides(of)).all(|side| side.count <= 1);
        Self { of, direction, test: if is_one_per_row { Test::Mcnemar } else { Test::PairedT }, scale: Scale::Share }
    }

    fn both(self, pair: &RowPair) -> Option<[Cluster; 2]> {
        let [base, candidate] = pair.sides(self.of);
        (base.count > 0 && candidate.count > 0).then_some([base, candidate])
    }

    fn gain(self, pair: &RowPair) -> Option<f64> {
        let [base, candidate] = self.both(pair)?;
        Some(self.direction.sign() * (candidate.mean() - base.mean()))
    }

    fn change(self, rows: &[RowPair], lost: usize, gain: impl Fn(&RowPair) -> Option<f64>) -> Option<Change> {
        let whole = rows.iter().filter_map(|pair| self.both(pair));
        let base = Pooled::of(whole.clone().map(|[base, _]| base))?;
        let candidate = Pooled::of(whole.clone().map(|[_, candidate]| candidate))?;
        let differences: Vec<f64> = whole.map(|[before, after]| candidate.part(after) - base.part(before)).collect();
        let delta = mean(differences.iter().copied())?;
        let paired = Paired::new(delta, &differences, self.test)?;
        let gains = rows.iter().filter_map(&gain);
        let valued = |side: usize| rows.iter().filter(|pair| pair.sides(self.of)[side].count > 0).count() as u64;
        let mut change = Change {
            of: self.of,
            base: base.mean,
            candidate: candidate.mean,
            delta,
            ci95: paired.interval(self.scale),
            p_value: paired.p_value(),
            improved: gains.clone().filter(|gain| *gain > 0.0).count() as u64,
            regressed: gains.filter(|gain| *gain < 0.0).count() as u64,
            rows: differences.len() as u64,
            test: self.test,
            direction: self.direction,
            verdict: Trend::Unclear,
            pass_rate: None,
            valued: [valued(0) + lost as u64, valued(1)],
            paired,
        };
        change.verdict = change.trend();
        Some(change)
    }
}

/// The mean of all values of some rows, as the summary has it.
struct Pooled {
    mean: f64,
    values_per_row: f64,
}

impl Pooled {
    fn of(rows: impl Iterator<Item = Cluster> + Clone) -> Option<Self> {
        let (count, values) =
            rows.clone().fold((0.0, 0.0), |(count, values), row| (count + 1.0, values + f64::from(row.count)));
        let values_per_row = values / count;
        Some(Self { mean: mean(rows.map(|row| row.sum))? / values_per_row, values_per_row })
    }

    /// A row's pull on the mean, scaled so that the parts average to it. Among rows of one size that is the row's mean.
    fn part(&self, row: Cluster) -> f64 {
        let weight = f64::from(row.count) / self.values_per_row;
        weight * row.mean() + (1.0 - weight) * self.mean
    }
}
