//! Excel and OpenDocument workbooks. Cells become the text that a CSV export would hold, with dates in ISO 8601.

mod cell;
mod grid;
mod ods;
mod ranges;
mod xlsx;

use std::io::BufReader;

use calamine::{Ods, Reader, SheetType, SheetVisible, Xls, Xlsx};
use fs_err::File;

use self::grid::{Grid, unreadable};
use super::sheet::{self, Header, TOP_ROWS};
use super::source::{Layout, Source};
use crate::dialects::Dialects;
use crate::error::{Error, Place, listed};
use crate::mapper::Picks;

pub fn open_xlsx(file: File, picks: &Picks) -> Result<Source, Error> {
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(unreadable)?;
    open(&visible_sheets(&workbook), |name| xlsx::read_sheet(&mut workbook, name), picks)
}

pub fn open_xls(file: File, picks: &Picks) -> Result<Source, Error> {
    let mut workbook = Xls::new(BufReader::new(file)).map_err(unreadable)?;
    let names = visible_sheets(&workbook);
    let read = |name: &str| {
        let merged = workbook.merge_cells_by_sheet_name(name).map_err(unreadable)?;
        ranges::read_sheet(&workbook.worksheet_range(name).map_err(unreadable)?, merged)
    };
    open(&names, read, picks)
}

pub fn open_ods(file: File, picks: &Picks) -> Result<Source, Error> {
    let mut workbook = Ods::new(BufReader::new(file.try_clone()?)).map_err(unreadable)?;
    let all_names = workbook.sheet_names();
    let names = visible_sheets(&workbook);
    let read = |name: &str| {
        let index = all_names.iter().position(|other| other == name).unwrap_or_default();
        ranges::read_sheet(&workbook.worksheet_range(name).map_err(unreadable)?, ods::merged_cells(&file, index)?)
    };
    open(&names, read, picks)
}

fn visible_sheets(workbook: &impl Reader<BufReader<File>>) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    sheets.map(|sheet| sheet.name.clone()).collect()
}

/// Reads the first sheet that has a column of a known name, else the first with any cells.
fn open(names: &[String], mut read: impl FnMut(&str) -> Result<Grid, Error>, picks: &Picks) -> Result<Source, Error> {
    let mut chosen = None;
    for name in names {
        let grid = read(name)?;
        let (index, known) = sheet::find_header(&grid.rows[..grid.rows.len().min(TOP_ROWS)], picks);
        if known > 0 || (chosen.is_none() && !grid.rows.is_empty()) {
            chosen = Some((name, grid, index));
        }
        if known > 0 {
            break;
        }
    }
    let Some((name, mut grid, index)) = chosen else { return Ok(Source::in_memory(Vec::new(), Layout::default())) };
    let (header, mut layout) = Header::read(grid.rows[index].clone(), &grid.rows[..index])
        .map_err(|error| error.at(place(grid.numbers[index])))?;
    if names.len() > 1 {
        let others = listed(names.iter().filter(|other| *other != name));
        layout.notes.insert(0, format!("Reading the sheet {}, not {others}", listed([name])));
    }
    check_read_cells(&grid, index, &mut layout, picks)?;
    grid.fill_merged(index + 1, header.width())?;
    let records = grid.rows.into_iter().zip(grid.numbers).skip(index + 1).map(|(mut row, number)| {
        row.extend((row.len()..header.width()).map(|_| ""));
        header.record(&row, place(number))
    });
    Ok(Source::in_memory(records.collect::<Result<_, _>>()?, layout))
}

fn place(row: u32) -> Place {
    Place::Row(u64::from(row) + 1)
}

/// Refuses or reports what is amiss in the columns that are read. The others may hold anything.
fn check_read_cells(grid: &Grid, header_index: usize, layout: &mut Layout, picks: &Picks) -> Result<(), Error> {
    let dialects = Dialects::of(&Vec::from_iter(layout.header.iter().map(String::as_str)));
    let is_read = Vec::from_iter(layout.header.iter().map(|name| dialects.knows(name) || picks.reads(name)));
    let first_read = |cells: &[(u32, u32)]| {
        let below = cells.iter().filter(|(row, _)| *row > grid.numbers[header_index]);
        let mut read = below.filter(|(_, column)| is_read.get(*column as usize) == Some(&true));
        read.next().map(|&(row, column)| (place(row), listed([&layout.header[column as usize]])))
    };
    if let Some((place, column)) = first_read(&grid.uncalculated) {
        let fix = "open the workbook in a spreadsheet program and save it, or write values in place of formulas";
        return Err(Error::new(format!("{column} holds a formula with no saved result; {fix}")).at(place));
    }
    if let Some((_, column)) = first_read(&grid.unformatted) {
        let effect = "so one that is shown as 02134 is 2134; save the file as .xlsx to keep them";
        layout.notes.push(format!("Numbers, as under {column}, are read without their formats, {effect}"));
    }
    Ok(())
}
