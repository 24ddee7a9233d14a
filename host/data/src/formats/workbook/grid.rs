//! The cells of one sheet, whatever the kind of workbook.

use std::fmt::Display;

use calamine::Dimensions;
use csv::ByteRecord;

use crate::MAX_COLUMNS;
use crate::error::{Error, Place};

/// A small file can unpack to any amount of text.
const MAX_SHEET_BYTES: usize = 1 << 30;

/// The rows that are not blank. A full grid up to one stray cell could fill the memory.
#[derive(Default)]
pub struct Grid {
    pub rows: Vec<ByteRecord>,
    /// Where each of them is in the sheet. Like all positions here, it counts from 0.
    pub numbers: Vec<u32>,
    pub merged: Vec<Dimensions>,
    /// The cells with a formula that was never calculated.
    pub uncalculated: Vec<(u32, u32)>,
    /// The cells with a number whose format is not known.
    pub unformatted: Vec<(u32, u32)>,
    bytes: usize,
}

impl Grid {
    /// Cells must come row by row, from the left.
    pub fn push(&mut self, (row, column): (u32, u32), text: &str) -> Result<(), Error> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        } else if column as usize >= MAX_COLUMNS {
            return Err(Error::too_wide().at(Place::Row(u64::from(row) + 1)));
        } else if self.numbers.last() != Some(&row) {
            self.numbers.push(row);
            self.rows.push(ByteRecord::new());
        }
        if let Some(cells) = self.rows.last_mut() {
            self.bytes += text.len() + (column as usize).saturating_sub(cells.len()) * size_of::<usize>();
            cells.extend((cells.len()..column as usize).map(|_| ""));
            cells.push_field(text.as_bytes());
        }
        self.check_size(row)
    }

    /// Gives a merged cell's value to each cell that it covers, from the row at index `first` on. A merged title or
    /// header is left alone, as it would look like many columns of one name.
    pub fn fill_merged(&mut self, first: usize, width: usize) -> Result<(), Error> {
        for Dimensions { start: (top, left), end: (bottom, right) } in std::mem::take(&mut self.merged) {
            let Some(origin) = self.numbers.binary_search(&top).ok().filter(|origin| *origin >= first) else {
                continue;
            };
            let value = self.rows[origin].get(left as usize).unwrap_or_default().to_vec();
            let covered = left as usize..width.min(right as usize + 1);
            for index in origin..self.numbers.partition_point(|number| *number <= bottom) {
                let old = &self.rows[index];
                let cell =
                    |column| if covered.contains(&column) { &value[..] } else { old.get(column).unwrap_or_default() };
                let new: ByteRecord = (0..old.len().max(width)).map(cell).collect();
                self.bytes += (value.len() + size_of::<usize>()) * covered.len().max(1);
                self.rows[index] = new;
                self.check_size(self.numbers[index])?;
            }
        }
        Ok(())
    }

    fn check_size(&self, row: u32) -> Result<(), Error> {
        if self.bytes > MAX_SHEET_BYTES {
            let cause = "the sheet is larger than the limit of 1 GiB; save it as CSV";
            return Err(Error::new(cause).at(Place::Row(u64::from(row) + 1)));
        }
        Ok(())
    }
}

pub fn unreadable(error: impl Display) -> Error {
    Error::new(format!("this is not a readable workbook ({error}); save it again as .xlsx, without a password"))
}
