//! A sheet of an `.xls` or `.ods` file, which the library gives only whole and without number formats.

use calamine::{Data, Dimensions, Range};

use super::cell::text;
use super::grid::Grid;
use crate::Error;

pub fn read_sheet(range: &Range<Data>, merged: Vec<Dimensions>) -> Result<Grid, Error> {
    let mut grid = Grid::default();
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, cell) in range.used_cells() {
        let position = (top + row as u32, left + column as u32);
        if matches!(cell, Data::Float(_) | Data::Int(_)) {
            grid.unformatted.push(position);
        }
        grid.push(position, &text(cell.clone(), None))?;
    }
    grid.merged = merged;
    Ok(grid)
}
