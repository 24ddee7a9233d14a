/// The length of the longest common subsequence, by Hyyrö's bit-parallel method.
#[derive(Default)]
pub struct Subsequence {
    /// For each id, its places in the current stripe of 64 items. All zero between calls.
    places: Vec<u64>,
    /// For each item of the other sequence, the carry into the next stripe.
    carries: Vec<u8>,
}

impl Subsequence {
    /// Every id is below `ids`.
    pub fn longest(&mut self, left: &[u32], right: &[u32], ids: usize) -> usize {
        self.places.resize(ids.max(self.places.len()), 0);
        self.carries.clear();
        self.carries.resize(right.len(), 0);
        let mut length = 0;
        for stripe in left.chunks(64) {
            stripe.iter().enumerate().for_each(|(place, &id)| self.places[id as usize] |= 1 << place);
            let mut unmatched = u64::MAX;
            for (&id, carry) in right.iter().zip(&mut self.carries) {
                let matched = unmatched & self.places[id as usize];
                let (sum, overflow) = unmatched.carrying_add(matched, *carry != 0);
                (unmatched, *carry) = (sum | (unmatched - matched), overflow.into());
            }
            length += unmatched.count_zeros() as usize;
            stripe.iter().for_each(|&id| self.places[id as usize] = 0);
        }
        length
    }
}
