//! What a column's name says about where its values belong.

use std::fmt;

/// The ending of a column's name, or of a `--map` source, that says its cells hold JSON.
pub const JSON_SUFFIX: &str = ":json";
/// The first column of every export.
pub const EXPORT_MARK: &str = "row";

/// A part of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Id,
    Inputs,
    Outputs,
    Expectations,
    Tags,
    Messages,
    Documents,
    ToolCalls,
    Trace,
}

impl Part {
    const ALL: [Self; 9] = [
        Self::Id,
        Self::Inputs,
        Self::Outputs,
        Self::Expectations,
        Self::Tags,
        Self::Messages,
        Self::Documents,
        Self::ToolCalls,
        Self::Trace,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Inputs => "inputs",
            Self::Outputs => "outputs",
            Self::Expectations => "expectations",
            Self::Tags => "tags",
            Self::Messages => "messages",
            Self::Documents => "documents",
            Self::ToolCalls => "tool_calls",
            Self::Trace => "trace",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|part| same_name(part.name(), name))
    }

    /// Whether it is always an object.
    pub fn is_object(self) -> bool {
        matches!(self, Self::Inputs | Self::Expectations | Self::Tags)
    }
}

/// The names that flat files use. Of two columns with one target, the earlier in this list wins.
const ALIASES: [(&str, Part, Option<&str>); 16] = [
    ("expected_response", Part::Expectations, Some("expected_response")),
    ("expected_facts", Part::Expectations, Some("expected_facts")),
    ("guidelines", Part::Expectations, Some("guidelines")),
    ("expected_tool_calls", Part::Expectations, Some("expected_tool_calls")),
    ("expected", Part::Expectations, Some("expected_response")),
    ("ground_truth", Part::Expectations, Some("expected_response")),
    ("expected_answer", Part::Expectations, Some("expected_response")),
    ("question", Part::Inputs, Some("question")),
    ("goal", Part::Inputs, Some("goal")),
    ("persona", Part::Inputs, Some("persona")),
    ("simulation_guidelines", Part::Inputs, Some("simulation_guidelines")),
    ("output", Part::Outputs, None),
    ("response", Part::Outputs, None),
    ("answer", Part::Outputs, None),
    ("session", Part::Tags, Some("session")),
    ("session_id", Part::Tags, Some("session")),
];

/// A place in a row: a whole part, or a dotted key within one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub part: Part,
    pub key: Option<String>,
}

impl Target {
    pub fn new(part: Part, key: Option<&str>) -> Self {
        Self { part, key: key.map(str::to_owned) }
    }

    /// The place that one of our own tables names, such as `inputs.question`.
    pub fn of_place(place: &str) -> Self {
        let (part, key) = place.split_once('.').map_or((place, None), |(part, key)| (part, Some(key)));
        Self::new(Part::named(part).expect("the table names a part"), key)
    }

    /// Where a column of this name belongs, and its rank among rivals: the lowest wins.
    pub fn of_column(name: &str) -> Option<(Self, usize)> {
        let name = base_name(name).trim();
        let Some((prefix, key)) = name.split_once('.') else {
            if let Some(part) = Part::named(name) {
                return Some((Self::new(part, None), usize::from(name != part.name())));
            }
            let rank = ALIASES.iter().position(|(alias, ..)| same_name(alias, name))?;
            let (_, part, key) = ALIASES[rank];
            return Some((Self::new(part, key), rank + 2));
        };
        let part = Part::named(prefix).filter(|part| part.is_object() || *part == Part::Outputs)?;
        let well_known = ALIASES.iter().filter(|alias| alias.1 == part).filter_map(|alias| alias.2);
        // A key's case is the user's own, unless the whole header was put in another case.
        let key = match well_known.filter(|_| part == Part::Expectations).find(|known| same_name(known, key)) {
            Some(known) => known.to_owned(),
            None if prefix == part.name() => key.to_owned(),
            None => key.to_lowercase(),
        };
        (!key.is_empty()).then_some((Self { part, key: Some(key) }, 1))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.part.name())?;
        self.key.iter().try_for_each(|key| write!(formatter, ".{key}"))
    }
}

/// `name` without [`JSON_SUFFIX`].
pub fn base_name(name: &str) -> &str {
    name.strip_suffix(JSON_SUFFIX).unwrap_or(name)
}

/// Whether two names differ only in case and in how their words are joined.
pub fn same_name(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|&c| !c.is_whitespace() && c != '_' && c != '-').flat_map(char::to_lowercase)
    }
    // A leading underscore marks a database's own column, such as `_id`.
    left.starts_with('_') == right.starts_with('_') && letters(left).eq(letters(right))
}

/// Whether an export has this column for a run's results rather than for its data.
pub fn is_result(name: &str) -> bool {
    let is_detail = |detail| matches!(detail, "value" | "values" | "rationale" | "error_code" | "error_message");
    matches!(name, EXPORT_MARK | "repeat")
        || (base_name(name).rsplit_once('/').is_some_and(|(_, detail)| is_detail(detail))
            && Target::of_column(name).is_none())
}
