//! The merged cells of an `.ods` file, which the library does not tell.

use std::io::BufReader;

use calamine::Dimensions;
use fs_err::File;
use quick_xml::events::{BytesStart, Event};

use super::grid::unreadable;
use crate::Error;

/// Those of the sheet at `index`.
pub fn merged_cells(file: &File, index: usize) -> Result<Vec<Dimensions>, Error> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml").map_err(unreadable)?));
    let mut buffer = Vec::new();
    let mut merged = Vec::new();
    let mut sheets = 0;
    let mut row = 0_u32;
    let mut next_row = 0_u32;
    let mut column = 0_u32;
    loop {
        buffer.clear();
        let element = match xml.read_event_into(&mut buffer).map_err(unreadable)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(merged),
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table" => sheets += 1,
            _ if sheets != index + 1 => {}
            "table:table-row" => {
                row = next_row;
                next_row = row.saturating_add(count(&element, "table:number-rows-repeated"));
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let bottom = row.saturating_add(count(&element, "table:number-rows-spanned") - 1);
                let right = column.saturating_add(count(&element, "table:number-columns-spanned") - 1);
                if (bottom, right) != (row, column) {
                    merged.push(Dimensions::new((row, column), (bottom, right)));
                }
                column = column.saturating_add(count(&element, "table:number-columns-repeated"));
            }
            _ => {}
        }
    }
}

/// At least 1.
fn count(element: &BytesStart<'_>, attribute: &str) -> u32 {
    let given = element.try_get_attribute(attribute).ok().flatten().and_then(|found| found.value.parse().ok());
    given.unwrap_or(1).max(1)
}
