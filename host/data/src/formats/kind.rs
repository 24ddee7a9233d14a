//! What a file's name says about its format.

use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    JsonLines,
    Json,
    Csv,
    Tsv,
    Yaml,
    Parquet,
    Arrow,
    Xlsx,
    Xls,
    Ods,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstandard,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match Self::extension(path).split('.').next()? {
            "jsonl" | "ndjson" => Self::JsonLines,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "yaml" | "yml" => Self::Yaml,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "xlsx" | "xlsm" => Self::Xlsx,
            "xls" => Self::Xls,
            "ods" => Self::Ods,
            _ => return None,
        })
    }

    /// In lower case, and with that of its compression: `jsonl.gz`.
    pub fn extension(path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let count = if Compression::of(path).is_some() { 2 } else { 1 };
        let start = name.rmatch_indices('.').take(count).last().map_or(name.len(), |(dot, _)| dot + 1);
        name[start..].to_owned()
    }
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstandard),
            _ => None,
        }
    }
}

/// What a file is that starts like this and is not JSON, and what to do about it.
pub fn recognise(start: &[u8]) -> Option<&'static str> {
    const SIGNS: [(&[u8], &str); 10] = [
        (b"PAR1", "this is a Parquet file; end its name in .parquet"),
        (b"ARROW1", "this is an Arrow file; end its name in .arrow"),
        (b"\xff\xff\xff\xff", "this is an Arrow stream; end its name in .arrow"),
        (b"\x1f\x8b", "this is compressed with gzip; end its name in .gz"),
        (b"\x28\xb5\x2f\xfd", "this is compressed with Zstandard; end its name in .zst"),
        (b"BZh", "this is compressed with bzip2; unpack it first"),
        (b"\xfd7zXZ", "this is compressed with xz; unpack it first"),
        (b"PK\x03\x04", "this is a zip archive; unpack it, or if it is a workbook, end its name in .xlsx or .ods"),
        (b"\xd0\xcf\x11\xe0", "this is an old Office file; if it is a workbook, end its name in .xls"),
        (b"version https://git-lfs", "this is a Git LFS pointer, not the data; run `git lfs pull`"),
    ];
    SIGNS.iter().find(|(sign, _)| start.starts_with(sign)).map(|(_, advice)| *advice)
}
