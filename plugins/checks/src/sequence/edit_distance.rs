use wide::u64x2;

/// The rows of the table that one sweep covers.
const STRIPE: usize = 128;
/// The code points that share a page of ids.
const PAGE: usize = 128;

/// Levenshtein distance over code points, by Myers's bit-parallel method within Ukkonen's band.
#[derive(Default)]
pub struct EditDistance {
    /// The first id of each page of code points that has been seen, or 0. Ids keep `places` small and dense.
    pages: Vec<u32>,
    /// For each id, its rows in the current stripe. All zero between calls.
    places: Vec<[u64; 2]>,
    rows: Vec<u32>,
    columns: Vec<u32>,
    /// For each column, whether the distance rises or falls there, along the bottom of the last stripe to cross it.
    steps: Vec<[u8; 2]>,
}

impl EditDistance {
    pub fn between(&mut self, left: &str, right: &str) -> usize {
        let (left, right) = without_common_ends(left, right);
        let mut texts = [left, right].map(|text| (text.chars().count(), text));
        texts.sort_unstable_by_key(|(length, _)| *length);
        let [(shorter, rows), (longer, columns)] = texts;
        if shorter == 0 {
            return longer;
        }
        // A common prefix changes no distance, and makes the stripes whole.
        let padding = shorter.next_multiple_of(STRIPE) - shorter;
        self.places.resize(self.places.len().max(PAGE), [0; 2]);
        for (text, ids) in [(rows, &mut self.rows), (columns, &mut self.columns)] {
            ids.clear();
            ids.resize(padding, 0);
            ids.extend(text.chars().map(|character| id_of(character, &mut self.pages, &mut self.places)));
        }

        // A path that strays `slack` columns from the diagonals between the corners costs twice that on top of the
        // difference in length. So a narrow band either finds the distance or bounds the band that will.
        let slack = STRIPE.max(shorter / 128);
        let bound = self.within(slack);
        let needed = (bound - (longer - shorter)) / 2;
        if needed <= slack { bound } else { self.within(needed) }
    }

    /// The cost of the best path that keeps within `slack` columns of the diagonals between the corners.
    fn within(&mut self, slack: usize) -> usize {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        self.steps.clear();
        self.steps.resize(columns, [1, 0]);
        for (index, stripe) in self.rows.chunks(STRIPE).enumerate() {
            let top = index * STRIPE;
            let band = top.saturating_sub(slack)..columns.min(top + STRIPE + columns - rows + slack);
            stripe.iter().enumerate().for_each(|(row, &id)| self.places[id as usize][row / 64] |= 1 << (row % 64));
            sweep(&self.places, &self.columns[band.clone()], &mut self.steps[band]);
            stripe.iter().for_each(|&id| self.places[id as usize] = [0; 2]);
        }
        self.steps.iter().fold(rows, |distance, &[rise, fall]| distance + usize::from(rise) - usize::from(fall))
    }
}

/// Carries `steps` across one stripe. Its two halves are the lanes of a vector, the lower one a column behind.
fn sweep(places: &[[u64; 2]], columns: &[u32], steps: &mut [[u8; 2]]) {
    let (mut rises_down, mut falls_down) = (u64x2::splat(u64::MAX), u64x2::splat(0));
    let (mut rises_out, mut falls_out, mut earlier) = ([0; 2], [0; 2], [0; 2]);
    let mut advance = |places: [u64; 2], [rise, fall]: [u8; 2]| {
        let rises_in = u64x2::from_array([rise.into(), rises_out[0]]);
        let falls_in = u64x2::from_array([fall.into(), falls_out[0]]);
        let matches = u64x2::from_array([places[0], earlier[1]]) | falls_in;
        let level = (((matches & rises_down) + rises_down) ^ rises_down) | matches | falls_down;
        let (rises, falls) = (falls_down | !(level | rises_down), level & rises_down);
        (rises_out, falls_out, earlier) = ((rises >> 63_u32).to_array(), (falls >> 63_u32).to_array(), places);
        let (rises, falls) = (rises << 1_u32 | rises_in, falls << 1_u32 | falls_in);
        (rises_down, falls_down) = (falls | !(level | rises), rises & level);
        [rises_out[1] as u8, falls_out[1] as u8]
    };
    let steps = std::cell::Cell::from_mut(steps).as_slice_of_cells();
    advance(places[columns[0] as usize], steps[0].get());
    for (&id, [behind, step]) in columns[1..].iter().zip(steps.array_windows()) {
        behind.set(advance(places[id as usize], step.get()));
    }
    steps[steps.len() - 1].set(advance([0; 2], [0; 2]));
}

fn id_of(character: char, pages: &mut Vec<u32>, places: &mut Vec<[u64; 2]>) -> u32 {
    let page = character as usize / PAGE;
    if page == 0 {
        return character.into();
    }
    pages.resize(pages.len().max(page + 1), 0);
    if pages[page] == 0 {
        pages[page] = places.len() as u32;
        places.resize(places.len() + PAGE, [0; 2]);
    }
    pages[page] + u32::from(character) % PAGE as u32
}

fn without_common_ends<'a>(left: &'a str, right: &'a str) -> (&'a str, &'a str) {
    let same = |(left, right): &(u8, u8)| left == right;
    let prefix = left.floor_char_boundary(left.bytes().zip(right.bytes()).take_while(same).count());
    let (left, right) = (&left[prefix..], &right[prefix..]);
    let suffix = left.bytes().rev().zip(right.bytes().rev()).take_while(same).count();
    let suffix = left.len() - left.ceil_char_boundary(left.len() - suffix);
    (&left[..left.len() - suffix], &right[..right.len() - suffix])
}
