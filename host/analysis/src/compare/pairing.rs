//! Which row of one run is which row of another.

use std::cmp::Ordering;

use rayon::slice::ParallelSliceMut;
use scorebox_store::RowKeys;

/// Rows pair by id, else by their inputs. Rows that share either pair in order of occurrence.
pub struct Pairing {
    /// For each row of the candidate, its row in the base.
    pub partners: Vec<Option<u32>>,
    /// For each row of the base, its row in the candidate.
    pub partners_of_base: Vec<Option<u32>>,
    /// The rows of the base that have no partner, in order.
    pub only_base: Vec<u32>,
    /// The pairs that only their order tells apart from others.
    pub by_order: u64,
    /// The pairs of one id and different inputs.
    pub edited: u64,
}

impl Pairing {
    pub fn new(base: &RowKeys, candidate: &RowKeys) -> Self {
        // Ids that only one run has, such as one that gained an id column, identify nothing.
        let use_ids = [base, candidate].iter().all(|keys| keys.ids.iter().any(Option::is_some));
        let sorted = |keys: &RowKeys| {
            let identities =
                keys.ids.iter().zip(&keys.inputs).map(|(id, inputs)| id.filter(|_| use_ids).unwrap_or(*inputs));
            let mut rows: Vec<(u64, u32)> = identities.zip(0..).collect();
            rows.par_sort_unstable();
            rows
        };
        let (before, after) = (sorted(base), sorted(candidate));
        let mut before = before.chunk_by(|left, right| left.0 == right.0).peekable();
        let mut pairing = Self {
            partners: vec![None; after.len()],
            partners_of_base: vec![None; base.ids.len()],
            only_base: Vec::new(),
            by_order: 0,
            edited: 0,
        };
        for rows in after.chunk_by(|left, right| left.0 == right.0) {
            let mut next_if = |order: Ordering| before.next_if(|others| others[0].0.cmp(&rows[0].0) == order);
            while next_if(Ordering::Less).is_some() {}
            let others = next_if(Ordering::Equal).unwrap_or_default();
            for (&(_, row), &(_, other)) in rows.iter().zip(others) {
                pairing.partners[row as usize] = Some(other);
                pairing.partners_of_base[other as usize] = Some(row);
                pairing.by_order += u64::from(rows.len().max(others.len()) > 1);
                pairing.edited += u64::from(candidate.inputs[row as usize] != base.inputs[other as usize]);
            }
        }
        let unpaired = (0..).zip(&pairing.partners_of_base).filter(|(_, partner)| partner.is_none());
        pairing.only_base = unpaired.map(|(row, _)| row).collect();
        pairing
    }

    /// That of two runs of the very same `rows`.
    pub fn of_same_rows(rows: usize) -> Self {
        let partners: Vec<Option<u32>> = (0..rows as u32).map(Some).collect();
        Self { partners_of_base: partners.clone(), partners, only_base: Vec::new(), by_order: 0, edited: 0 }
    }

    /// The rows of the candidate that have a partner.
    pub fn paired_rows(&self) -> impl Iterator<Item = usize> {
        self.partners.iter().enumerate().filter_map(|(row, partner)| partner.map(|_| row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nth_occurrence_pairs_with_the_nth() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let [base, candidate] = [(); 2].map(|()| {
                let inputs: Vec<u64> = (0..random.usize(..12)).map(|_| random.u64(..6)).collect();
                RowKeys { ids: vec![None; inputs.len()], inputs }
            });
            let expected = candidate.inputs.iter().enumerate().map(|(row, key)| {
                let occurrence = candidate.inputs[..row].iter().filter(|earlier| *earlier == key).count();
                (0..).zip(&base.inputs).filter(|(_, other)| *other == key).nth(occurrence).map(|(other, _)| other)
            });
            assert_eq!(Pairing::new(&base, &candidate).partners, expected.collect::<Vec<_>>());
        }
    }
}
