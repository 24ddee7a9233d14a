//! The fields that a scorer asked for, put in order once rather than for every row.

use scorebox_model::{DerivedField, Need, RowField};

use crate::columns::{Part, Target};

/// The fields that one scorer or adapter reads.
#[derive(Clone, Debug, Default)]
pub struct Selector(pub(super) Vec<(RowField, bool)>);

impl Selector {
    /// Each field of `needs` once, required if any need requires it.
    pub fn new(needs: &[Need]) -> Self {
        let mut fields = Vec::<(RowField, bool)>::new();
        for need in needs {
            match fields.iter_mut().find(|(earlier, _)| *earlier == need.field) {
                Some((_, required)) => *required |= need.required,
                None => fields.push((need.field.clone(), need.required)),
            }
        }
        // A whole part goes first, so that a single key of it is not sent again.
        fields.sort_by_key(|(wanted, _)| matches!(wanted, RowField::Inputs(Some(_)) | RowField::Expectations(Some(_))));
        Self(fields)
    }

    /// Whether any of the fields comes from the row's trace.
    pub fn reads_trace(&self) -> bool {
        use DerivedField::{Answer, InputText, OutputText, Tags};
        let is_from_trace = |field: &DerivedField| !matches!(field, Tags | Answer | OutputText | InputText);
        self.0.iter().any(|(wanted, _)| matches!(wanted, RowField::Derived(field) if is_from_trace(field)))
    }
}

/// The place in a row without which `field` cannot be had.
pub fn source_of(field: &RowField) -> Option<Target> {
    let (part, key) = match field.clone() {
        RowField::Inputs(key) => (Part::Inputs, key),
        RowField::Expectations(key) => (Part::Expectations, key),
        RowField::Outputs | RowField::Derived(DerivedField::Answer | DerivedField::OutputText) => (Part::Outputs, None),
        RowField::Derived(DerivedField::InputText) => (Part::Inputs, None),
        RowField::Derived(DerivedField::Tags | DerivedField::Turns) => return None,
        RowField::Derived(DerivedField::Retrievals | DerivedField::Rankings) => (Part::Documents, None),
        RowField::Derived(DerivedField::ToolCalls) => (Part::ToolCalls, None),
        RowField::Derived(_) => (Part::Trace, None),
    };
    Some(Target { part, key })
}
