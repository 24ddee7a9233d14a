use std::hint::select_unpredictable;

/// Counts the n-grams that an answer shares with its references.
///
/// An n-gram is named by the (n-1)-gram that it extends and one more token, so a key is two integers at any order.
/// It can only be shared if that shorter one is, so each order looks at fewer places than the last.
#[derive(Default)]
pub struct Grams {
    /// The answer and the references, each followed by an end mark.
    tokens: Vec<u32>,
    in_answer: Vec<Place>,
    in_references: Vec<Place>,
    /// The answer's distinct n-grams of the current order, after one that stands for all that it lacks.
    grams: Vec<Gram>,
    /// An open-addressed table of indexes into `grams`.
    slots: Vec<u32>,
}

/// One occurrence of an n-gram.
#[derive(Clone, Copy)]
struct Place {
    gram: u32,
    /// The index of the token after it.
    next: u32,
    /// Which text it is in.
    text: u32,
}

#[derive(Clone, Copy, Default)]
struct Gram {
    key: u64,
    in_answer: u32,
    /// The last reference that had it, and how often.
    text: u32,
    in_text: u32,
    /// Its count in the answer, clipped to the most that one reference has.
    shared: u32,
}

// The marks differ, so no n-gram that reaches one is shared or extended.
const ANSWER_END: u32 = u32::MAX;
const REFERENCE_END: u32 = u32::MAX - 1;
/// In a slot, and as an index into `grams`.
const NONE: u32 = 0;

impl Grams {
    /// The shared n-grams of each order from 1. An n-gram counts at most as often as one of the references has it.
    pub fn shared<'a, const ORDERS: usize>(
        &mut self,
        answer: &[u32],
        references: impl IntoIterator<Item = &'a [u32]>,
    ) -> [usize; ORDERS] {
        self.tokens.clear();
        self.in_answer.clear();
        self.in_references.clear();
        add_text(&mut self.tokens, &mut self.in_answer, answer, 0);
        for (reference, text) in references.into_iter().zip(1..) {
            add_text(&mut self.tokens, &mut self.in_references, reference, text);
        }
        std::array::from_fn(|_| self.next_order())
    }

    /// Whether an n-gram is new, or shared, cannot be predicted. So these loops branch only on a collision.
    fn next_order(&mut self) -> usize {
        self.slots.clear();
        // A sparse table has few collisions, but a large one must not outgrow the cache or the memory limit.
        let places = self.in_answer.len();
        self.slots.resize((places * 6).min(places * 3 / 2 + 4096).next_power_of_two().max(2), NONE);
        self.grams.resize(self.grams.len().max(places + 1), Gram::default());
        let (tokens, slots, grams) = (&self.tokens[..], &mut self.slots[..], &mut self.grams[..]);
        let key_after = |place: &Place| u64::from(place.gram) << 32 | u64::from(tokens[place.next as usize]);

        let mut unused = NONE + 1;
        for place in &mut self.in_answer {
            let key = key_after(place);
            grams[unused as usize] = Gram { key, ..Gram::default() };
            let slot = slot_of(key, slots, grams);
            let is_new = *slot == NONE;
            *slot = select_unpredictable(is_new, unused, *slot);
            unused += u32::from(is_new);
            grams[*slot as usize].in_answer += 1;
            (place.gram, place.next) = (*slot, place.next + 1);
        }

        let mut total = 0;
        keep(&mut self.in_references, |place| {
            (place.gram, place.next) = (*slot_of(key_after(place), slots, grams), place.next + 1);
            let gram = &mut grams[place.gram as usize];
            gram.in_text = select_unpredictable(gram.text == place.text, gram.in_text, 0) + 1;
            gram.text = place.text;
            let is_more = (gram.in_text > gram.shared) & (gram.in_text <= gram.in_answer);
            gram.shared += u32::from(is_more);
            total += usize::from(is_more);
            place.gram != NONE
        });
        keep(&mut self.in_answer, |place| grams[place.gram as usize].shared > 0);
        total
    }
}

/// `Vec::retain_mut` without its branch.
#[inline]
fn keep(places: &mut Vec<Place>, mut is_kept: impl FnMut(&mut Place) -> bool) {
    let (all, mut kept) = (&mut places[..], 0);
    for index in 0..all.len() {
        let mut place = all[index];
        let is_kept = is_kept(&mut place);
        all[kept] = place;
        kept += usize::from(is_kept);
    }
    places.truncate(kept);
}

fn add_text(tokens: &mut Vec<u32>, places: &mut Vec<Place>, added: &[u32], text: u32) {
    let start = tokens.len() as u32;
    places.extend((start..start + added.len() as u32).map(|next| Place { gram: 0, next, text }));
    tokens.extend_from_slice(added);
    tokens.push(if text == 0 { ANSWER_END } else { REFERENCE_END });
}

/// The slot that holds `key`, or the free one where it belongs.
#[inline]
fn slot_of<'a>(key: u64, slots: &'a mut [u32], grams: &[Gram]) -> &'a mut u32 {
    let mask = slots.len() - 1;
    let mut place = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (mask as u64).leading_zeros()) as usize;
    let collides = |slot: u32| select_unpredictable(slot == NONE, key, grams[slot as usize].key) != key;
    while collides(slots[place]) {
        std::hint::cold_path();
        place = (place + 1) & mask;
    }
    &mut slots[place]
}
