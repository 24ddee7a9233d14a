/// A JSON value as a plugin receives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A string, bare.
    Text(&'a str),
    /// Anything else, as JSON text.
    Json(&'a str),
}

impl<'a> Value<'a> {
    /// The bytes that cross the boundary.
    #[inline]
    pub fn as_str(self) -> &'a str {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }
}

/// A named [`Value`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<'a> {
    /// The key.
    pub name: &'a str,
    /// What the row holds under it.
    pub value: Value<'a>,
}

/// The parts of a row that one scorer or adapter asked for: the WIT `row`, borrowed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments<'a> {
    /// What the app was asked.
    pub inputs: Vec<Field<'a>>,
    /// What the app answered.
    pub outputs: Option<Value<'a>>,
    /// The ground truth.
    pub expectations: Vec<Field<'a>>,
    /// What the host derived, such as `answer` and `trace`.
    pub context: Vec<Field<'a>>,
}

impl Arguments<'_> {
    /// The bytes of all values, which the default fuel grows with.
    #[inline]
    pub fn size(&self) -> usize {
        let fields = self.inputs.iter().chain(&self.expectations).chain(&self.context);
        fields.map(|field| field.value).chain(self.outputs).map(|value| value.as_str().len()).sum()
    }
}
