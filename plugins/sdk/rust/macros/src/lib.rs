//! The attributes of `scorebox-sdk`. Use them through that crate.

mod entry;
mod options;
mod parameter;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, parse_macro_input};

use crate::parameter::Kind;

/// Makes a function a scorer, named as the function and described by its doc comment.
///
/// Each parameter is a field of the row, in any type that serde can read. An `Option` may be absent.
///
/// | Parameter | Field |
/// |---|---|
/// | `answer`, `outputs`, `inputs`, `expectations`, `tags`, `input_text`, `output_text` | The same |
/// | `trace`, `retrievals`, `tool_calls`, `tools`, `trace_summary` | The same |
/// | `turns`, `session` | The same; each call then covers a conversation |
/// | `expected_…`, `guidelines` | That expectation |
/// | `#[field("inputs.question")] any_name` | The field that is named |
/// | `config: &T` | Not a field: the user's settings, with `T` under [`macro@config`] |
///
/// It returns anything that is `IntoFeedback`. Or it takes only `config: T` and returns `Result<impl Scorer>`.
///
/// | Option | Meaning |
/// |---|---|
/// | `feedback = ["a", "b"]` | The names of its feedback |
/// | `dynamic` | It may give feedback under other names too |
/// | `min = 0`, `max = 1`, `lower_is_better` | The range and direction of its values |
/// | `unit = "ms"` | What they count, for reports |
/// | `aggregations = ["mean", "p90"]` | Its default aggregations |
/// | `corpus = FUNCTION` | A `fn(&[f64]) -> f64` that makes `NAME/corpus` from the summed counts |
/// | `llm`, `http = ["https://…"]`, `read` | The capabilities that it asks for |
#[proc_macro_attribute]
pub fn scorer(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Kind::Scorer, options.into(), parse_macro_input!(function))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Makes a function an adapter, which gets a row's outputs from an app.
///
/// Its parameters are `inputs`, `tags`, `config: &T`, or the name of one input. It returns anything that is
/// `IntoPrediction`. Or it takes only `config: T` and returns `Result<impl Adapter>`. Its options are the
/// capabilities of [`macro@scorer`].
#[proc_macro_attribute]
pub fn adapter(options: TokenStream, function: TokenStream) -> TokenStream {
    entry::expand(Kind::Adapter, options.into(), parse_macro_input!(function))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Makes a struct or enum usable as a config. Doc comments become descriptions, and serde's attributes apply.
///
/// Variants of an enum are spelt in snake case. The type is also `Serialize`, so that its schema can show defaults.
#[proc_macro_attribute]
pub fn config(_options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as DeriveInput);
    let attributes = std::mem::take(&mut item.attrs);
    let case = matches!(item.data, Data::Enum(_)).then(|| quote!(#[serde(rename_all = "snake_case")]));
    quote! {
        #[derive(::scorebox_sdk::serde::Deserialize, ::scorebox_sdk::serde::Serialize, ::scorebox_sdk::schemars::JsonSchema)]
        #[serde(crate = "::scorebox_sdk::serde")]
        #[schemars(crate = "::scorebox_sdk::schemars")]
        #case
        #(#attributes)*
        #item
    }
    .into()
}
