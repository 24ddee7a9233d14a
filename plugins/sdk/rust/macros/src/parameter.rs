//! What a function's parameters ask for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericArgument, LitStr, Pat, PathArguments, PathSegment, Result, Type};

/// What the function is made into, which decides the fields that it can name.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scorer,
    Adapter,
}

const FIELDS: &str = "answer, outputs, inputs, expectations, tags, input_text, output_text, \
                      trace, retrievals, tool_calls, tools, trace_summary, turns, session";

pub enum Parameter {
    Config(Box<Type>),
    Field {
        /// The call that adds it to a `Plan`.
        need: TokenStream,
        /// The expression that takes it from `row`.
        read: TokenStream,
    },
}

impl Parameter {
    /// Also removes `#[field]`, which the compiler does not know.
    pub fn take(argument: &mut FnArg, kind: Kind) -> Result<Self> {
        let FnArg::Typed(argument) = argument else {
            return Err(Error::new_spanned(argument, "expected a free function"));
        };
        let attribute = argument.attrs.extract_if(.., |attribute| attribute.path().is_ident("field")).last();
        let field = match (attribute, &*argument.pat) {
            (Some(attribute), _) => attribute.parse_args::<LitStr>()?.value(),
            (None, Pat::Ident(name)) if name.ident == "config" => {
                let owned = if let Type::Reference(borrowed) = &*argument.ty { &borrowed.elem } else { &argument.ty };
                return Ok(Self::Config(owned.clone()));
            }
            (None, Pat::Ident(name)) if let Some(field) = field_named(&name.ident.unraw().to_string(), kind) => field,
            (None, pattern) => {
                let message = format!(
                    "name this parameter `config`, `expected_…` or one of {FIELDS}; \
                     or put `#[field(\"inputs.question\")]` before it"
                );
                return Err(Error::new_spanned(pattern, message));
            }
        };

        let optional = inside_option(&argument.ty);
        let need = if optional.is_some() { quote!(.may_read(#field)) } else { quote!(.needs(#field)) };
        let span = argument.ty.span();
        let row = quote!(row);
        let read = match optional {
            Some(inner) if is_unparsed(inner) => quote_spanned!(span=> #row.find(#field)),
            Some(_) => quote_spanned!(span=> #row.optional(#field)?),
            None if is_unparsed(&argument.ty) => quote_spanned!(span=> #row.value(#field)?),
            None if is_slice(&argument.ty) => quote_spanned!(span=> &#row.get::<::std::vec::Vec<_>>(#field)?),
            None => quote_spanned!(span=> #row.get(#field)?),
        };
        Ok(Self::Field { need, read })
    }
}

fn field_named(name: &str, kind: Kind) -> Option<String> {
    match kind {
        Kind::Adapter if matches!(name, "inputs" | "tags") => Some(name.to_owned()),
        Kind::Adapter => Some(format!("inputs.{name}")),
        Kind::Scorer if name.starts_with("expected_") || name == "guidelines" => Some(format!("expectations.{name}")),
        Kind::Scorer => FIELDS.split(", ").find(|field| *field == name).map(String::from),
    }
}

fn last_segment(of: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = of { path.path.segments.last() } else { None }
}

fn inside_option(of: &Type) -> Option<&Type> {
    let segment = last_segment(of).filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(generics) = &segment.arguments else { return None };
    if let GenericArgument::Type(inner) = generics.args.first()? { Some(inner) } else { None }
}

/// The SDK's `Value<'_>`, which its lifetime tells from serde_json's.
fn is_unparsed(of: &Type) -> bool {
    last_segment(of).is_some_and(|segment| segment.ident == "Value" && !segment.arguments.is_none())
}

fn is_slice(of: &Type) -> bool {
    matches!(of, Type::Reference(reference) if matches!(*reference.elem, Type::Slice(_)))
}
