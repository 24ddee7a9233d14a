use std::{fmt, io};

use scorebox_model::text::{excerpt, grouped, printable};

use crate::{MAX_COLUMNS, MAX_ROW_BYTES};

/// Why data cannot be read or written: the file, the place in it, the cause and the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", self.message())]
pub struct Error {
    file: Option<String>,
    place: Option<Place>,
    cause: String,
    io_kind: Option<io::ErrorKind>,
}

/// Where a record is, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Line(u64),
    Row(u64),
    /// A line or a row in one of several files, which is known by its index.
    InShard {
        shard: u32,
        is_line: bool,
        number: u64,
    },
}

impl Place {
    pub(crate) fn number(self) -> u64 {
        let (Self::Line(number) | Self::Row(number) | Self::InShard { number, .. }) = self;
        number
    }

    pub(crate) fn in_shard(self, shard: usize) -> Self {
        Self::InShard { shard: shard as u32, is_line: matches!(self, Self::Line(_)), number: self.number() }
    }
}

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self { file: None, place: None, cause: cause.to_string(), io_kind: None }
    }

    /// What the system said, if it was the system that failed to give the bytes.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// Adds the place, unless a more exact one is known.
    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }

    /// Adds the file, unless one is known.
    pub(crate) fn in_file(self, file: &str) -> Self {
        // An error of the file system names the path itself.
        let named = self.cause.contains(&format!("`{file}`")) && self.place.is_none();
        Self { file: self.file.or_else(|| (!named).then(|| file.to_owned())), ..self }
    }

    /// Adds the file that its place is in, if that is one of `shards`.
    pub(crate) fn in_shards(self, shards: &[String]) -> Self {
        match self.place {
            Some(Place::InShard { shard, .. }) => self.in_file(&shards[shard as usize]),
            _ => self,
        }
    }

    pub(crate) fn changed() -> Self {
        Self::new("the file changed while it was being read; run again once it is complete")
    }

    pub(crate) fn too_large() -> Self {
        Self::new(format!("the row is larger than the limit of {} MiB; shorten or split it", MAX_ROW_BYTES >> 20))
    }

    pub(crate) fn too_wide() -> Self {
        let limit = grouped(MAX_COLUMNS as u64);
        Self::new(format!("the row has more than the limit of {limit} columns; remove those that no scorer reads"))
    }

    pub(crate) fn not_utf8() -> Self {
        Self::new("the text is not UTF-8; save the file as UTF-8 (in Excel, \"CSV UTF-8\")")
    }

    /// A syntax error in `json`, which starts at `place`.
    pub(crate) fn syntax(error: &serde_json::Error, json: &[u8], place: Place) -> Self {
        let line = json.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        let fix = match rest {
            _ if error.is_eof() => "the row is cut short, or goes on in the next line",
            [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => "JSON has no NaN or Infinity, so write null",
            [b'\'', ..] => "JSON needs double quotes, so write the rows with json.dumps, not str",
            _ => "write each row as one JSON object",
        };
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        let mut place = place;
        if let Place::Line(number) | Place::InShard { is_line: true, number, .. } = &mut place {
            *number += error.line().saturating_sub(1) as u64;
        }
        Self::new(format!("invalid JSON at column {} ({cause}); {fix}", error.column())).at(place)
    }

    fn message(&self) -> String {
        let location: Vec<String> = self.file.clone().into_iter().chain(self.place.map(|at| at.to_string())).collect();
        let separator = if location.is_empty() { "" } else { ": " };
        printable(&format!("{}{separator}{}", location.join(", "), self.cause)).into_owned()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // Decoders, and readers that make up their bytes, report faults of the data in these ways.
        let is_about_content = matches!(error.kind(), io::ErrorKind::Other | io::ErrorKind::UnexpectedEof);
        Self { io_kind: (!is_about_content).then(|| error.kind()), ..Self::new(error) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) | Self::InShard { is_line: true, number, .. } => write!(formatter, "line {number}"),
            Self::Row(number) | Self::InShard { number, .. } => write!(formatter, "row {number}"),
        }
    }
}

/// Names from the data as a list for a message: `` `a`, `b` and 3 more ``.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(40).map(|name| format!("`{}`", excerpt(name.as_ref(), 60))).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
