//! The fields that a scorer asked for, looked up once rather than for every row.

use scorebox_model::Need;
use scorebox_model::text::did_you_mean;

use crate::columns::{Part, Target};
use crate::error::{Error, listed};

/// A field that the host derives, which arrives in `context`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derived {
    Tags,
    Answer,
    OutputText,
    InputText,
    Trace,
    Retrievals,
    ToolCalls,
    Tools,
    TraceSummary,
    Session,
    Turns,
}

/// Each derived field with its name, in the enum's order.
pub const DERIVED: [(Derived, &str); 11] = [
    (Derived::Tags, "tags"),
    (Derived::Answer, "answer"),
    (Derived::OutputText, "output_text"),
    (Derived::InputText, "input_text"),
    (Derived::Trace, "trace"),
    (Derived::Retrievals, "retrievals"),
    (Derived::ToolCalls, "tool_calls"),
    (Derived::Tools, "tools"),
    (Derived::TraceSummary, "trace_summary"),
    (Derived::Session, "session"),
    (Derived::Turns, "turns"),
];

impl Derived {
    pub fn name(self) -> &'static str {
        DERIVED[self as usize].1
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// All, or the one of this name.
    Inputs(Option<String>),
    Outputs,
    Expectations(Option<String>),
    Derived(Derived),
}

impl Wanted {
    fn named(field: &str) -> Option<Self> {
        let (name, key) = field.split_once('.').map_or((field, None), |(name, key)| (name, Some(key.to_owned())));
        match name {
            "inputs" => Some(Self::Inputs(key)),
            "expectations" => Some(Self::Expectations(key)),
            _ if field == "outputs" => Some(Self::Outputs),
            _ => DERIVED.iter().find(|(_, name)| *name == field).map(|(derived, _)| Self::Derived(*derived)),
        }
    }
}

/// The fields that one scorer or adapter reads.
#[derive(Clone, Debug, Default)]
pub struct Selector(pub(super) Vec<(Wanted, bool)>);

impl Selector {
    /// Looks up the fields of a plan.
    ///
    /// # Errors
    ///
    /// If one of them does not exist.
    pub fn new(needs: &[Need]) -> Result<Self, Error> {
        let mut fields = Vec::<(Wanted, bool)>::new();
        for need in needs {
            let wanted = Wanted::named(&need.field).ok_or_else(|| {
                let known = || ["inputs", "outputs", "expectations"].into_iter().chain(DERIVED.map(|(_, name)| name));
                let (field, guess) = (listed([&need.field]), did_you_mean(&need.field, known()));
                Error::new(format!("rows have no field {field}; the fields are {}{guess}", listed(known())))
            })?;
            match fields.iter_mut().find(|(earlier, _)| *earlier == wanted) {
                Some((_, required)) => *required |= need.required,
                None => fields.push((wanted, need.required)),
            }
        }
        // A whole part goes first, so that a single key of it is not sent again.
        fields.sort_by_key(|(wanted, _)| matches!(wanted, Wanted::Inputs(Some(_)) | Wanted::Expectations(Some(_))));
        Ok(Self(fields))
    }

    /// Whether any of the fields comes from the row's trace.
    pub fn reads_trace(&self) -> bool {
        use Derived::{Answer, InputText, OutputText, Tags};
        let is_from_trace = |field: &Derived| !matches!(field, Tags | Answer | OutputText | InputText);
        self.0.iter().any(|(wanted, _)| matches!(wanted, Wanted::Derived(field) if is_from_trace(field)))
    }
}

/// The place in a row without which `field` cannot be had.
pub fn source_of(field: &str) -> Option<Target> {
    let (part, key) = match Wanted::named(field)? {
        Wanted::Inputs(key) => (Part::Inputs, key),
        Wanted::Expectations(key) => (Part::Expectations, key),
        Wanted::Outputs | Wanted::Derived(Derived::Answer | Derived::OutputText) => (Part::Outputs, None),
        Wanted::Derived(Derived::InputText) => (Part::Inputs, None),
        Wanted::Derived(Derived::Tags | Derived::Turns) => return None,
        Wanted::Derived(_) => (Part::Trace, None),
    };
    Some(Target { part, key })
}
