//! Excel workbooks. Cells become the text that a CSV export would hold, with dates in ISO 8601.

use std::io::BufReader;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chrono::NaiveTime;
use csv::ByteRecord;
use fs_err::File;

use super::sheet::{self, Header, TOP_ROWS};
use super::source::{Layout, Source};
use crate::MAX_COLUMNS;
use crate::error::{Error, Place, listed};
use crate::mapper::Picks;

/// A small file can unpack to any amount of text.
const MAX_SHEET_BYTES: usize = 1 << 30;

/// Reads the first visible sheet that has a column of a known name, else the first with any cells.
pub fn open(file: File, picks: &Picks) -> Result<Source, Error> {
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    let mut chosen = None;
    for name in &names {
        let (places, rows) = read_sheet(&mut workbook, name)?;
        let (index, known) = sheet::find_header(&rows[..rows.len().min(TOP_ROWS)], picks);
        if known > 0 || (chosen.is_none() && !rows.is_empty()) {
            chosen = Some((name, places, rows, index));
        }
        if known > 0 {
            break;
        }
    }
    let Some((name, places, rows, index)) = chosen else { return Ok(Source::in_memory(Vec::new(), Layout::default())) };
    let (header, mut layout) = Header::read(rows[index].clone(), &rows[..index]).map_err(|e| e.at(places[index]))?;
    if names.len() > 1 {
        let others = listed(names.iter().filter(|other| *other != name));
        layout.notes.insert(0, format!("Reading the sheet {}, not {others}", listed([name])));
    }
    let records = rows.into_iter().zip(places).skip(index + 1).map(|(mut row, place)| {
        row.extend((row.len()..header.width()).map(|_| ""));
        header.record(&row, place)
    });
    Ok(Source::in_memory(records.collect::<Result<_, _>>()?, layout))
}

/// The rows that are not blank. It goes cell by cell, as a grid up to one stray cell could fill the memory.
fn read_sheet(workbook: &mut Xlsx<BufReader<File>>, name: &str) -> Result<(Vec<Place>, Vec<ByteRecord>), Error> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let (mut places, mut rows) = (Vec::new(), Vec::<ByteRecord>::new());
    let mut bytes = 0;
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let (row, column) = cell.get_position();
        let (place, text) = (Place::Row(u64::from(row) + 1), text(cell.get_value().clone().into()));
        if text.trim_ascii().is_empty() {
            continue;
        } else if column as usize >= MAX_COLUMNS {
            return Err(Error::too_wide().at(place));
        } else if bytes > MAX_SHEET_BYTES {
            return Err(Error::new("the sheet is larger than the limit of 1 GiB; save it as CSV").at(place));
        } else if places.last() != Some(&place) {
            places.push(place);
            rows.push(ByteRecord::new());
        }
        if let Some(row) = rows.last_mut() {
            bytes += text.len() + (column as usize).saturating_sub(row.len()) * size_of::<usize>();
            row.extend((row.len()..column as usize).map(|_| ""));
            row.push_field(text.as_bytes());
        }
    }
    Ok((places, rows))
}

fn text(cell: Data) -> String {
    match cell {
        Data::String(text) => text,
        // Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        Data::DateTime(time) => match time.as_datetime().filter(|_| time.is_datetime()) {
            Some(moment) if time.as_f64() < 1.0 => moment.time().to_string(),
            Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
            Some(moment) => moment.to_string(),
            None => {
                let seconds = (time.as_f64() * 86_400.0).round() as i64;
                format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            }
        },
        other => other.to_string(),
    }
}

fn unreadable(error: XlsxError) -> Error {
    Error::new(format!("this is not a readable workbook ({error}); save it again as .xlsx, without a password"))
}
