//! Turns records into rows.

mod demands;
mod explain;
mod fill;
mod from_trace;
mod notes;
mod picks;
mod refusals;
mod rules;
mod survey;
mod translate;

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexSet;
use scorebox_model::{Json, Row};
use serde_json::value::RawValue;

use self::demands::Demand;
use self::fill::ColumnValue;
pub use self::from_trace::complete_from_trace;
pub(crate) use self::picks::Picks;
use self::rules::{Rule, Rules};
use self::survey::Survey;
use self::translate::Translation;
use crate::columns::{JSON_SUFFIX, Target};
use crate::formats::Layout;
use crate::record::{Cell, Cells, Record};
use crate::view::session_of;
use crate::{Batch, Error, trace};

/// Keeps the notes, and their memory, bounded when every row has keys of its own.
const MAX_FINDINGS: usize = 100;

/// Applies the column rules and `--map`. Any number of threads may share it.
pub struct Mapper {
    name: String,
    layout: Layout,
    picks: Picks,
    rules: Rules,
    /// Whether the first records, which the rules were made from, are all that there are.
    is_whole: bool,
    refuses_other_columns: bool,
    /// The places that those records fill.
    filled: IndexSet<Target>,
    conversations: Conversations,
    /// For each of `picks`, whether a record has had its source.
    found_picks: Vec<AtomicBool>,
    demands: Vec<Demand>,
    /// Notes about what came to light in single rows.
    findings: Mutex<IndexSet<String>>,
}

/// What the first rows show about the dataset's conversations.
#[derive(Clone, Copy, Default)]
pub struct Conversations {
    /// Some hold a whole one.
    pub are_in_rows: bool,
    /// Some are turns of one.
    pub span_rows: bool,
}

/// A record taken apart.
struct Split<'a> {
    cells: Cells<'a>,
    /// If the record is itself a trace, a row with just that.
    traced: Option<Row<'a>>,
}

impl Mapper {
    pub(crate) fn new(
        name: &str,
        layout: Layout,
        mut picks: Picks,
        head: &[Record],
        is_whole: bool,
    ) -> Result<Self, Error> {
        let mut layouts = IndexSet::new();
        let mut found = vec![false; picks.0.len()];
        let mut survey = Survey::default();
        layouts.insert(layout.header.clone());
        for record in head {
            let Split { cells, traced } = split(record, &layout, &picks).map_err(|error| error.at(record.place))?;
            for (pick, found) in picks.0.iter().zip(&mut found) {
                *found = *found || pick.find(&cells).is_some();
            }
            survey.add(&cells);
            let names = cells.into_iter().map(|(name, _)| name.into_owned());
            layouts.insert(names.filter(|name| traced.is_none() || !trace::is_own_key(name)).collect());
        }
        picks.bind(layouts.iter().flatten());
        let rules = Rules::new(layouts.iter(), survey.misnamed(), &picks);
        let mut mapper = Self {
            name: name.to_owned(),
            layout,
            picks,
            rules,
            is_whole,
            refuses_other_columns: false,
            filled: IndexSet::new(),
            conversations: Conversations::default(),
            found_picks: found.into_iter().map(AtomicBool::new).collect(),
            demands: Vec::new(),
            findings: Mutex::default(),
        };
        mapper.check_picks()?;
        let mut filled = IndexSet::new();
        let mut conversations = Conversations::default();
        let mut has_bare_conversation = false;
        for record in head {
            let row = mapper.map(record).map_err(|error| error.at(record.place))?;
            filled.extend(notes::places(&row));
            demands::add_stand_ins(&row, &mut filled);
            conversations.are_in_rows |= row.messages.is_some();
            conversations.span_rows |= session_of(&row).is_some();
            has_bare_conversation |= row.messages.is_some() && row.outputs.is_none();
        }
        for note in survey.lists_kept_as_text(&mapper.rules) {
            mapper.note(note);
        }
        mapper.filled = filled;
        mapper.conversations = conversations;
        if has_bare_conversation {
            mapper.note("Each row is a conversation; a scorer of one answer gets only its last reply".to_owned());
        }
        Ok(mapper)
    }

    /// The same, but a column that the first records did not have is an error.
    pub(crate) fn refusing_other_columns(self) -> Self {
        Self { refuses_other_columns: true, ..self }
    }

    /// What the rows that were read ahead show.
    pub fn conversations(&self) -> Conversations {
        self.conversations
    }

    /// An error about the dataset as a whole.
    pub fn refusal(&self, cause: String) -> Error {
        Error::new(cause).in_file(&self.name)
    }

    /// The row that the record at `index` stands for.
    ///
    /// # Errors
    ///
    /// If the record is malformed.
    pub fn row<'a>(&'a self, batch: &'a Batch, index: usize) -> Result<Row<'a>, Error> {
        let row = self.row_of(&batch.0[index])?;
        for demand in &self.demands {
            demand.observe(&row);
        }
        Ok(row)
    }

    #[inline]
    pub(crate) fn row_of<'a>(&'a self, record: &'a Record) -> Result<Row<'a>, Error> {
        self.map(record).map_err(|error| error.at(record.place).in_shards(&self.layout.shards).in_file(&self.name))
    }

    fn map<'a>(&'a self, record: &'a Record) -> Result<Row<'a>, Error> {
        let Split { cells, traced } = split(record, &self.layout, &self.picks)?;
        let is_trace = traced.is_some();
        let mut row = traced.unwrap_or_default();
        let picked = self.picks.0.iter().map(|pick| {
            let found = pick.find(&cells);
            found.map(|(column, cell)| (cell, pick.is_json || column.ends_with(JSON_SUFFIX)))
        });
        let picked: Vec<_> = picked.collect();

        // Whole parts under their own names go first, then what `--map` says, then the rest by rank.
        let mut waiting = Vec::new();
        let mut translations = Vec::new();
        for (position, (name, cell)) in cells.into_iter().enumerate() {
            if is_trace && trace::is_own_key(&name) {
                continue;
            }
            let rule = match self.rules.get(&name, position) {
                Some(rule) => Cow::Borrowed(rule),
                None if self.refuses_other_columns => {
                    return Err(Error::new("it has other keys than the standard ones"));
                }
                None => Cow::Owned(self.late_rule(&name)),
            };
            let (part, key, rank) = match rule {
                Cow::Borrowed(Rule::Fills(target, rank)) => (target.part, target.key.as_deref().map(Cow::from), *rank),
                Cow::Owned(Rule::Fills(target, rank)) => (target.part, target.key.map(Cow::from), rank),
                rule => {
                    if let Rule::Translated(_) = *rule {
                        translations.push((name, cell, rule));
                    }
                    continue;
                }
            };
            if rank == 0 {
                self.report(column_value(&name, cell).put(&mut row, part, key)?, &name);
            } else {
                waiting.push((rank, name, cell, part, key));
            }
        }
        for ((pick, found), was_found) in self.picks.0.iter().zip(picked).zip(&self.found_picks) {
            fill::clear(&mut row, &pick.target);
            if let Some((cell, is_json)) = found {
                pick.check(&cell)?;
                // Only read, for the most part: the threads would fight over a flag that each row wrote.
                if !was_found.load(Relaxed) {
                    was_found.store(true, Relaxed);
                }
                let (part, key) = (pick.target.part, pick.target.key.as_deref().map(Cow::from));
                self.report(
                    ColumnValue { column: &pick.source, cell, is_json }.put(&mut row, part, key)?,
                    &pick.source,
                );
            }
        }
        waiting.sort_by_key(|(rank, ..)| *rank);
        for (_, name, cell, part, key) in waiting {
            self.report(column_value(&name, cell).put(&mut row, part, key)?, &name);
        }
        if !translations.is_empty() {
            self.translate(&translations, &mut row)?;
        }
        fill::tidy(&mut row)?;
        if row.trace.is_some() {
            from_trace::complete(&mut row, &self.picks)?;
            fill::tidy(&mut row)?;
        }
        Ok(row)
    }

    /// Reads other tools' columns in the order of their tables, whatever that of the file.
    fn translate<'a>(&self, cells: &[(Cow<'a, str>, Cell<'a>, Cow<'_, Rule>)], row: &mut Row<'a>) -> Result<(), Error> {
        let mut translations = Vec::new();
        for (column, cell, rule) in cells {
            if let Rule::Translated(readings) = &**rule {
                translations.extend(readings.iter().map(|reading| Translation { column, cell, reading }));
            }
        }
        translations.sort_by_key(|translation| translation.reading.rank);
        for translation in translations {
            self.report(translation.put(row, |note| self.note(note))?, translation.column);
        }
        Ok(())
    }

    /// The rule for a column that the first records did not have.
    fn late_rule(&self, name: &str) -> Rule {
        let rule = self.rules.for_name(name, &self.picks);
        match &rule {
            Rule::Fills(target, _) => {
                if let Some(note) = notes::mapping(name, target) {
                    self.note(note);
                }
            }
            Rule::Translated(readings) => {
                for note in notes::translations(name, readings, &self.filled) {
                    self.note(note);
                }
            }
            Rule::Unused => self.note(notes::unused([name])),
            Rule::Spent => {}
        }
        rule
    }

    #[inline]
    fn report(&self, was_put: bool, column: &str) {
        if !was_put {
            self.note(notes::displaced(column));
        }
    }

    fn note(&self, note: String) {
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = findings.len() >= MAX_FINDINGS && !findings.contains(&note);
        findings.insert(if is_full { "Still more columns are unused".to_owned() } else { note });
    }
}

fn column_value<'a, 'c>(column: &'c str, cell: Cell<'a>) -> ColumnValue<'a, 'c> {
    ColumnValue { column, cell, is_json: column.ends_with(JSON_SUFFIX) }
}

fn split<'a>(record: &'a Record, layout: &'a Layout, picks: &Picks) -> Result<Split<'a>, Error> {
    let text = record.text()?;
    let traced =
        |json, trace| Some(Row { trace: json, normalised_trace: Ok(Box::new(trace)).into(), ..Row::default() });
    // A trace is long, so the commonest kind is not split first only to learn that it is one.
    if picks.0.is_empty()
        && layout.header.is_empty()
        && let Some(trace) = trace::parse_if_mlflow(text)
    {
        #[expect(unsafe_code, reason = "checking the text again would add a quarter to the time of reading a trace")]
        // SAFETY: serde_json has just read all of `text` as one value, and the white space around it is cut off.
        let json = unsafe { RawValue::from_string_unchecked(text.trim_ascii().to_owned()) };
        return Ok(Split { cells: Vec::new(), traced: traced(Some(json.into()), trace) });
    }
    let mut cells = record.cells(text, &layout.header)?;
    if layout.pads_with_null
        && let Some((_, Cell::Object(inputs))) = cells.iter_mut().find(|(name, _)| name == "inputs")
    {
        inputs.0.retain(|(_, value)| !value.is_null());
    }
    let json = |key: &str| match cells.iter().find(|(name, _)| name == key) {
        Some((_, Cell::Json(json))) => Some(json.get()),
        _ => None,
    };
    let is_trace = cells.iter().any(|(name, _)| trace::is_mark(name)) && trace::is_trace(json);
    if !is_trace {
        return Ok(Split { cells, traced: None });
    }
    let trace = trace::parse_trace(text)?;
    // Our own shape has an `id` and `tags`, which are the trace's.
    if json("start_ms").is_some() {
        cells.retain(|(name, _)| !trace::OUR_KEYS.contains(&name.as_ref()));
    }
    Ok(Split { cells, traced: traced(Json::parse(text).ok(), trace) })
}
