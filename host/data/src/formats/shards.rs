//! A dataset in several files: those of a folder, or those that a pattern matches.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use scorebox_model::text::counted;

use super::documents;
use super::file::{self, Stamp};
use super::kind::Kind;
use super::source::{Extent, Layout, Records, Source};
use crate::error::{Error, listed};
use crate::mapper::Picks;
use crate::record::Record;

/// The files that `path` stands for, in the order of the numbers in their names. Nothing if it names one file.
pub fn find(path: &Path) -> Result<Option<Vec<PathBuf>>, Error> {
    let mut files = if path.is_dir() {
        in_folder(path)?
    } else if let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists()) {
        matching(pattern)?
    } else {
        return Ok(None);
    };
    files.sort_by_cached_key(|file| with_padded_numbers(&file.to_string_lossy()));
    Ok(Some(files))
}

fn matching(pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let paths = glob::glob(pattern)
        .map_err(|error| Error::new(format!("no file has this name, and as a pattern it is wrong ({error})")))?;
    let mut files: Vec<PathBuf> = paths.collect::<Result<_, _>>().map_err(Error::new)?;
    files.retain(|path| path.is_file() && !is_hidden(path));
    if files.is_empty() {
        return Err(Error::new("no file has this name or matches it as a pattern; check the folder and the extension"));
    }
    Ok(files)
}

/// Refuses a folder in which the choice of files would be a guess.
fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let refuse = |cause: &str, pattern: &str| {
        let pattern = folder.join(pattern);
        Err(Error::new(format!("{cause}; name one file, or a pattern in quotes, such as '{}'", pattern.display())))
    };
    let mut files: Vec<PathBuf> =
        fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_, Error>>()?;
    files.retain(|path| !is_hidden(path));
    if files.iter().any(|path| path.is_dir()) {
        return refuse("this folder has folders in it", "**/*.parquet");
    }
    files.retain(|path| Kind::of(path).is_some());
    // Hugging Face keeps its own JSON files beside the tables.
    if files.iter().any(|path| Kind::of(path) == Some(Kind::Arrow)) {
        files.retain(|path| !matches!(&*name_of(path), "dataset_info.json" | "state.json"));
    }
    let endings: BTreeSet<String> = files.iter().map(|path| Kind::extension(path)).collect();
    let splits: BTreeSet<String> =
        files.iter().filter_map(|path| split_of(&name_of(path)).map(str::to_owned)).collect();
    match (endings.first(), splits.first()) {
        (None, _) => refuse("this folder has no dataset files", "*.txt"),
        (Some(first), _) if endings.len() > 1 => {
            refuse(&format!("this folder has files of several formats: {}", listed(&endings)), &format!("*.{first}"))
        }
        (_, Some(first)) if splits.len() > 1 => {
            refuse(&format!("this folder has several splits: {}", listed(&splits)), &format!("{first}*"))
        }
        _ => Ok(files),
    }
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Such as Spark's `_SUCCESS` and `.crc` files, and the lock of a workbook that is open.
fn is_hidden(path: &Path) -> bool {
    name_of(path).starts_with(['.', '_', '~'])
}

/// The `train` of `train-00000-of-00002.parquet` and of `train.jsonl`.
fn split_of(name: &str) -> Option<&str> {
    let numbered = name.split_once("-of-").and_then(|(start, _)| start.rsplit_once('-')).map(|(split, _)| split);
    let first_word = name.split(['.', '-', '_']).next();
    numbered.or(first_word.filter(|word| matches!(*word, "train" | "test" | "validation" | "valid" | "val" | "dev")))
}

/// Sorts `part-2` before `part-10`.
fn with_padded_numbers(name: &str) -> (Vec<u8>, String) {
    let mut padded = Vec::new();
    for run in name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            padded.resize(padded.len() + 20_usize.saturating_sub(run.len()), b'0');
        }
        padded.extend(run);
    }
    (padded, name.to_owned())
}

/// Reads `files` one after another, with one open at a time.
pub fn open(files: Vec<PathBuf>, picks: &Picks) -> Result<Source, Error> {
    let names: Arc<[String]> = files.iter().map(|path| path.display().to_string()).collect();
    let sizes: Vec<u64> = files.iter().map(|path| Ok(fs_err::metadata(path)?.len())).collect::<Result<_, Error>>()?;
    let read = Arc::new(AtomicU64::new(0));
    let extent = Extent::Bytes { read: read.clone(), total: sizes.iter().sum() };
    let count = counted(files.len() as u64, "file");
    let note = format!("Reading {count}: {}", listed(files.iter().map(|path| name_of(path))));
    let mut shards = Shards { files, sizes, read, picks: picks.clone(), first: None, current: None, opened: 0 };
    // The columns are those of the first file that has a row.
    let first = shards.next().transpose()?;
    let mut layout = shards.first.clone().map(|(_, layout)| layout).unwrap_or_default();
    if layout.is_of_spans && names.len() > 1 {
        let mut source = as_one_export(shards.files, picks).map_err(|error| error.in_shards(&names))?;
        source.layout.notes.insert(0, note);
        return Ok(source);
    }
    layout.notes.insert(0, note);
    layout.shards = names;
    Ok(Source { records: Box::new(first.map(Ok).into_iter().chain(shards)), extent, layout })
}

/// A collector starts a new file, and an API a new page, in the middle of a trace.
fn as_one_export(files: Vec<PathBuf>, picks: &Picks) -> Result<Source, Error> {
    let records = files.into_iter().enumerate().flat_map(|(shard, path)| {
        let records = file::json_records(&path).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        records.map(move |record| match record {
            Ok(record) => Ok(Record { place: record.place.in_shard(shard), ..record }),
            Err(error) => Err(error.in_file(&path.display().to_string())),
        })
    });
    documents::unpack(records, picks)
}

struct Shards {
    files: Vec<PathBuf>,
    sizes: Vec<u64>,
    /// The bytes of the files that are done.
    read: Arc<AtomicU64>,
    picks: Picks,
    /// The first file with a row, whose layout all others must have.
    first: Option<(usize, Layout)>,
    current: Option<(Records, Option<Stamp>)>,
    opened: usize,
}

impl Shards {
    fn advance(&mut self) -> Result<Option<Record>, Error> {
        loop {
            if let Some((records, stamp)) = &mut self.current {
                match records.next() {
                    Some(Ok(record)) => {
                        return Ok(Some(Record { place: record.place.in_shard(self.opened - 1), ..record }));
                    }
                    _ if stamp.as_ref().is_some_and(Stamp::is_stale) => return Err(Error::changed()),
                    Some(Err(error)) => return Err(error),
                    None => self.read.fetch_add(self.sizes[self.opened - 1], Ordering::Relaxed),
                };
                self.current = None;
            }
            let Some(path) = self.files.get(self.opened) else { return Ok(None) };
            self.opened += 1;
            let (source, stamp) = file::open(path, &self.picks)?;
            let mut records = source.records.peekable();
            if records.peek().is_some() {
                self.check_layout(source.layout)?;
            }
            self.current = Some((Box::new(records), stamp));
        }
    }

    fn check_layout(&mut self, layout: Layout) -> Result<(), Error> {
        let Some((index, first)) = &self.first else {
            self.first = Some((self.opened - 1, layout));
            return Ok(());
        };
        if (&layout.header, layout.pads_with_null) == (&first.header, first.pads_with_null) {
            return Ok(());
        }
        Err(Error::new(format!(
            "its columns are {}, but those of {} are {}; give all files one format, and the same columns in one order",
            listed(&layout.header),
            name_of(&self.files[*index]),
            listed(&first.header),
        )))
    }
}

impl Iterator for Shards {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map_err(|error| error.in_file(&self.files[self.opened - 1].display().to_string())).transpose()
    }
}
