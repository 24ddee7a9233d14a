use std::hint::select_unpredictable;

use wide::u8x16;

use super::characters::SPACES;

/// Texts as sequences of word ids. Ids count up from 0 in order of first appearance.
///
/// The buffers are kept from row to row, so that reading allocates nothing.
#[derive(Default)]
pub struct Words {
    /// The texts, spelt so that words are divided by plain spaces, each followed by a block of spaces.
    bytes: Vec<u8>,
    /// For each block of `bytes`, a bit at the start of every word.
    starts: Vec<u64>,
    /// An open-addressed table of the distinct words.
    slots: Vec<Slot>,
    ids: Vec<u32>,
    /// Where each text begins in `ids`, and where the last one ends.
    bounds: Vec<usize>,
    distinct: u32,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Where the word last appeared in `bytes`.
    start: u32,
    /// Its id plus one, or 0 in a free slot.
    number: u32,
}

const BLOCK: usize = u64::BITS as usize;

impl Words {
    /// Reads `answer` as text 0 and each reference after it. `spell` appends a text with spaces between its words.
    pub fn read(&mut self, answer: &str, references: &[impl AsRef<str>], spell: fn(&str, &mut Vec<u8>)) {
        self.bytes.clear();
        self.starts.clear();
        self.bounds.clear();
        self.bounds.push(0);
        let mut count = 0;
        for text in std::iter::once(answer).chain(references.iter().map(AsRef::as_ref)) {
            spell(text, &mut self.bytes);
            count += self.find_starts();
            self.bounds.push(count);
        }
        // Words are read in whole vectors, which may pass the end of the last text.
        self.bytes.extend_from_slice(&SPACES.to_array());
        self.number(count);
    }

    pub fn answer(&self) -> &[u32] {
        &self.ids[..self.bounds[1]]
    }

    pub fn references(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.bounds[1..].array_windows().map(|&[start, end]| &self.ids[start..end])
    }

    /// The number of ids.
    pub fn distinct(&self) -> usize {
        self.distinct as usize
    }

    /// Pads the newest text to whole blocks, marks its words and counts them.
    fn find_starts(&mut self) -> usize {
        self.bytes.extend_from_slice(&[b' '; BLOCK]);
        self.bytes.truncate(self.bytes.len() / BLOCK * BLOCK);
        let (mut count, mut after_space) = (0, 1);
        for block in &self.bytes.as_chunks::<BLOCK>().0[self.starts.len()..] {
            let vectors = block.as_chunks().0.iter().rev();
            let spaces = vectors.fold(0, |mask, vector| mask << 16 | u64::from(space_mask(u8x16::from_array(*vector))));
            let starts = !spaces & (spaces << 1 | after_space);
            after_space = spaces >> (BLOCK - 1);
            count += starts.count_ones() as usize;
            self.starts.push(starts);
        }
        count
    }

    fn number(&mut self, count: usize) {
        // A sparse table has few collisions, but a large one must not outgrow the cache or the memory limit.
        let size = (count * 3).min(count * 5 / 4 + 2048).next_power_of_two().max(2);
        self.slots.clear();
        self.slots.resize(size, Slot::default());
        self.ids.resize(count, 0);
        let (bytes, slots, mut ids) = (&self.bytes[..], &mut self.slots[..], self.ids.iter_mut());
        let shift = u64::BITS - size.ilog2();
        let mut distinct = 0;
        for (block, mut starts) in self.starts.iter().copied().enumerate() {
            while starts != 0
                && let Some(id) = ids.next()
            {
                let start = block * BLOCK + starts.trailing_zeros() as usize;
                starts &= starts - 1;

                // Whether a word is new cannot be predicted, so nothing branches on it: a free slot is treated as one
                // that holds this very word. Only a long word or a collision takes the loops of `search`.
                let vector = vector_at(bytes, start);
                let length = space_mask(vector).trailing_zeros();
                let mut place = (hash(0, vector, length) >> shift) as usize;
                let other = vector_at(bytes, slots[place].start_or(start));
                if length >= vector.simd_ne(other).to_bitmask().trailing_zeros() {
                    place = search(bytes, slots, start);
                }
                let slot = &mut slots[place];
                let is_new = slot.number == 0;
                distinct += u32::from(is_new);
                *slot = Slot { start: start as u32, number: select_unpredictable(is_new, distinct, slot.number) };
                *id = slot.number - 1;
            }
        }
        self.distinct = distinct;
    }
}

impl Slot {
    #[inline]
    fn start_or(self, otherwise: usize) -> usize {
        select_unpredictable(self.number == 0, otherwise, self.start as usize)
    }
}

/// The slot that holds the word at `start`, or the free one where it belongs.
#[cold]
#[inline(never)]
fn search(bytes: &[u8], slots: &[Slot], start: usize) -> usize {
    let mut hashed = 0;
    for at in (start..).step_by(16) {
        let vector = vector_at(bytes, at);
        let length = space_mask(vector).trailing_zeros();
        hashed = hash(hashed, vector, length);
        if length < 16 {
            break;
        }
    }
    let mut place = (hashed >> (u64::BITS - slots.len().ilog2())) as usize;
    while !same_word(bytes, start, slots[place].start_or(start)) {
        place = (place + 1) & (slots.len() - 1);
    }
    place
}

#[inline]
fn space_mask(vector: u8x16) -> u32 {
    vector.simd_eq(SPACES).to_bitmask()
}

#[inline]
fn vector_at(bytes: &[u8], start: usize) -> u8x16 {
    u8x16::from_array(bytes[start..start + 16].try_into().expect("sixteen bytes"))
}

/// Adds the first `length` bytes of `vector` to a hash, whose high bits are the good ones.
#[inline]
fn hash(earlier: u64, vector: u8x16, length: u32) -> u64 {
    const LANES: u8x16 = u8x16::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    let word = u128::from_le_bytes((vector & LANES.simd_lt(u8x16::splat(length as u8))).to_array());
    let mix = |hash: u64, part: u64| (hash.rotate_left(32) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(earlier, (word >> 64) as u64), word as u64)
}

#[inline]
fn same_word(bytes: &[u8], mut left: usize, mut right: usize) -> bool {
    loop {
        let vector = vector_at(bytes, left);
        let (spaces, differences) = (space_mask(vector), vector.simd_ne(vector_at(bytes, right)).to_bitmask());
        if spaces | differences != 0 {
            return spaces.trailing_zeros() < differences.trailing_zeros();
        }
        (left, right) = (left + 16, right + 16);
    }
}
