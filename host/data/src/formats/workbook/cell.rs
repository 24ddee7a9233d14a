//! A typed cell as text.

use calamine::Data;
use chrono::NaiveTime;

/// `format` is the cell's number format, if that is known.
pub fn text(cell: Data, format: Option<&str>) -> String {
    match cell {
        Data::String(text) => text,
        Data::Float(number) => format.and_then(|format| formatted(number, format)).unwrap_or_else(|| digits(number)),
        Data::DateTime(time) => match time.as_datetime().filter(|_| time.is_datetime()) {
            Some(moment) if time.as_f64() < 1.0 => moment.time().to_string(),
            Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
            Some(moment) => moment.to_string(),
            None => {
                let seconds = (time.as_f64() * 86_400.0).round() as i64;
                format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            }
        },
        Data::DateTimeIso(moment) => moment.trim_end_matches("T00:00:00").replacen('T', " ", 1),
        other => other.to_string(),
    }
}

/// Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
fn digits(number: f64) -> String {
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}

/// `number` as it is shown under a format of zeros, such as `00000`, `000-0000`, `0.00` or `0%`, but never rounded.
fn formatted(number: f64, format: &str) -> Option<String> {
    let format = format.split(';').next()?.replace(['\\', '"'], "");
    let (format, number, unit) = match format.strip_suffix('%') {
        Some(format) => (format, number * 100.0, "%"),
        None => (format.as_str(), number, ""),
    };
    let (mask, decimals) = format.split_once('.').unwrap_or((format, ""));
    if !mask.starts_with('0') || !mask.chars().all(|c| "0- ".contains(c)) || !decimals.chars().all(|c| c == '0') {
        return None;
    }
    let plain = digits(number.abs());
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let mut unplaced = whole.chars();
    let placed: Vec<char> =
        mask.trim_end().chars().rev().map(|c| if c == '0' { unplaced.next_back().unwrap_or('0') } else { c }).collect();
    let sign = if number < 0.0 { "-" } else { "" };
    let whole: String = unplaced.chain(placed.into_iter().rev()).collect();
    let point = if fraction.is_empty() && decimals.is_empty() { "" } else { "." };
    Some(format!("{sign}{whole}{point}{fraction:0<width$}{unit}", width = decimals.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_the_zeros_that_it_is_shown_with_and_all_its_digits() {
        for (number, format, expected) in [
            (2134.0, "00000", "02134"),
            (1_234_567.0, "00000", "1234567"),
            (21_340_001.0, "00000\\-0000", "02134-0001"),
            (-2.5, "0.00", "-2.50"),
            (2.125, "0.00", "2.125"),
            (2.5, "0", "2.5"),
            (0.07, "0%", "7%"),
            (1234.5, "\"$\"#,##0.00", "1234.5"),
            (0.1 + 0.2, "General", "0.3"),
        ] {
            assert_eq!(text(Data::Float(number), Some(format)), expected, "{format}");
        }
    }
}
