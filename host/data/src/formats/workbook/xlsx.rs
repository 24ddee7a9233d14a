//! A sheet of an `.xlsx` file.

use std::io::BufReader;

use calamine::{DataRef, Xlsx};
use fs_err::File;

use super::cell::text;
use super::grid::{Grid, unreadable};
use crate::Error;

type Workbook = Xlsx<BufReader<File>>;

pub fn read_sheet(workbook: &mut Workbook, name: &str) -> Result<Grid, Error> {
    let mut grid = Grid::default();
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut has_empty_cells = false;
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
        has_empty_cells |= *cell.get_value() == DataRef::Empty;
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let format = format.map(|format| format.format_code.as_str());
        grid.push(cell.get_position(), &text(cell.get_value().clone().into(), format))?;
    }
    drop(cells);
    if has_empty_cells {
        grid.uncalculated = uncalculated(workbook, name)?;
    }
    grid.merged = workbook.merge_cells_by_sheet_name(name).map_err(unreadable)?;
    Ok(grid)
}

/// A library that writes a formula leaves out its result. One that is the empty text is saved as that.
fn uncalculated(workbook: &mut Workbook, name: &str) -> Result<Vec<(u32, u32)>, Error> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut found = Vec::new();
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            found.push(cell.pos);
        }
    }
    Ok(found)
}
