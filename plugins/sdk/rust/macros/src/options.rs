//! The options in `#[scorer(…)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Expr, ExprArray, Result};

#[derive(Default)]
pub struct Options {
    /// The fields of `Capabilities`, each with its comma.
    pub capabilities: TokenStream,
    /// The function behind `NAME/corpus`.
    pub corpus: Option<Expr>,
    /// Calls on the `Entry`.
    pub entry: TokenStream,
    names: Vec<Expr>,
    /// Calls on each `FeedbackPlan`.
    feedback: TokenStream,
    /// Calls on the `Plan`.
    plan: TokenStream,
}

impl Options {
    /// Only a plain scorer function has its plan in the attribute.
    pub fn parse(tokens: TokenStream, has_plan: bool) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| options.read(&meta, has_plan)).parse2(tokens)?;
        Ok(options)
    }

    fn read(&mut self, meta: &ParseNestedMeta, has_plan: bool) -> Result<()> {
        let key = meta.path.require_ident()?;
        let value = || meta.value()?.parse::<Expr>();
        let list = || Ok::<_, syn::Error>(Vec::from_iter(meta.value()?.parse::<ExprArray>()?.elems));
        match key.to_string().as_str() {
            "llm" | "embeds" | "read" => self.capabilities.extend(quote!(#key: true,)),
            "http" | "models" => {
                let items = list()?;
                self.capabilities.extend(quote!(#key: vec![#(::std::string::String::from(#items)),*],));
            }
            "selected_by" => {
                let config_key = value()?;
                self.entry.extend(quote!(.#key(#config_key)));
            }
            _ if !has_plan => return Err(meta.error("expected `llm`, `embeds`, `models`, `http` or `read`")),
            "feedback" => self.names = list()?,
            "min" | "max" | "unit" => {
                let given = value()?;
                self.feedback.extend(quote!(.#key(#given)));
            }
            "lower_is_better" => self.feedback.extend(quote!(.#key())),
            "corpus" => {
                self.corpus = Some(value()?);
                self.feedback.extend(quote!(.#key()));
            }
            "dynamic" => self.plan.extend(quote!(.#key())),
            "aggregations" => {
                let names = list()?;
                self.plan.extend(quote!(.#key(&[#(#names),*])));
            }
            _ => {
                return Err(meta.error(
                    "expected `feedback`, `dynamic`, `min`, `max`, `lower_is_better`, `unit`, `aggregations`, \
                     `corpus`, `llm`, `embeds`, `models`, `http` or `read`",
                ));
            }
        }
        Ok(())
    }

    /// The calls that add these options to a `Plan`.
    pub fn plan(&self) -> TokenStream {
        let Self { names, feedback, plan, .. } = self;
        if names.is_empty() && !feedback.is_empty() {
            return quote!(.gives(::scorebox_sdk::FeedbackPlan::new() #feedback) #plan);
        }
        quote!(#(.gives(::scorebox_sdk::FeedbackPlan::named(#names) #feedback))* #plan)
    }
}
