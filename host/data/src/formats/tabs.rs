//! Quotes in tab-separated text. Spreadsheets and pandas quote cells as in CSV, but many programs just join them with
//! tabs, and then a quote is part of the text.

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty())
}

fn cells(line: &[u8]) -> usize {
    memchr::memchr_iter(b'\t', line).count() + 1
}

/// Whether each line of `bytes` has `width` cells when quotes mean nothing.
pub fn has_whole_lines(bytes: &[u8], width: usize) -> bool {
    lines(bytes).all(|line| cells(line) == width)
}

/// Whether a row that a quoted cell spreads over several lines could as well be that many rows.
pub fn may_be_several_rows(row: &[u8], width: usize) -> bool {
    if memchr::memchr(b'"', row).is_none() {
        return false;
    }
    // Code that is indented with tabs is not taken for rows.
    let continues_as_row = lines(row).skip(1).any(|line| !line.starts_with(b"\t"));
    continues_as_row && has_whole_lines(row, width)
}
