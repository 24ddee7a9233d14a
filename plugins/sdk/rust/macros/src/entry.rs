//! Turns an annotated function into an entry of a plugin.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{ItemFn, Result};

use crate::options::Options;
use crate::parameter::{Kind, Parameter};

/// Leaves the function as it is, and adds a type of the same name that implements `Export`.
pub fn expand(kind: Kind, options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let returned = function.sig.output.to_token_stream().to_string();
    let builds = returned.contains("impl ") && (returned.contains("Scorer") || returned.contains("Adapter"));
    let options = Options::parse(options, kind == Kind::Scorer && !builds)?;

    let mut config = None;
    let (mut needs, mut arguments) = (TokenStream::new(), Vec::new());
    for argument in &mut function.sig.inputs {
        match Parameter::take(argument, kind)? {
            Parameter::Config(of) => {
                config = Some(of);
                arguments.push(if builds { quote!(settings) } else { quote!(&self.0) });
            }
            Parameter::Field { .. } if builds => {
                return Err(syn::Error::new_spanned(argument, "a function that returns `impl …` takes only `config`"));
            }
            Parameter::Field { need, read } => {
                needs.extend(need);
                arguments.push(read);
            }
        }
    }
    let config = config.map_or(quote!(::scorebox_sdk::NoConfig), |config| config.to_token_stream());

    let (visibility, name) = (&function.vis, &function.sig.ident);
    let call = quote!(#name(#(#arguments),*));
    let build = if builds { call } else { wrap(kind, &options, &config, &needs, &call) };
    let constructor = if kind == Kind::Scorer { quote!(scorer) } else { quote!(adapter) };
    let label = name.unraw().to_string();
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let doc = docs.filter_map(|attribute| Some(&attribute.meta.require_name_value().ok()?.value));
    let Options { capabilities, entry, .. } = &options;

    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types, reason = "named as the function, for `plugin!`")]
        #visibility struct #name {}

        impl ::scorebox_sdk::Export for #name {
            #[allow(unused_variables, dead_code, reason = "the function may take no config or no field")]
            fn entry() -> ::scorebox_sdk::Entry {
                let capabilities = ::scorebox_sdk::Capabilities { #capabilities ..::std::default::Default::default() };
                ::scorebox_sdk::Entry::#constructor(#label, concat!(#(#doc, "\n"),*), capabilities, |settings: #config| { #build })
                    #entry
            }
        }
    })
}

/// Implements the trait of `kind` by a call of the function.
fn wrap(kind: Kind, options: &Options, config: &TokenStream, needs: &TokenStream, call: &TokenStream) -> TokenStream {
    let sdk = quote!(::scorebox_sdk);
    let plan = options.plan();
    let total = options.corpus.iter();
    let (of, methods) = match kind {
        Kind::Scorer => (
            quote!(#sdk::Scorer),
            quote! {
                fn score(&mut self, row: &#sdk::Row) -> #sdk::Result<::std::vec::Vec<#sdk::Feedback>> {
                    #sdk::IntoFeedback::into_feedback(#call)
                }
                #(fn total(&self, _: &str, sums: &[f64]) -> #sdk::Result<f64> { Ok(#total(sums)) })*
            },
        ),
        Kind::Adapter => (
            quote!(#sdk::Adapter),
            quote! {
                fn predict(&mut self, row: &#sdk::Row) -> #sdk::Result<#sdk::Prediction> {
                    #sdk::IntoPrediction::into_prediction(#call)
                }
            },
        ),
    };
    quote! {
        struct Configured(#config);
        impl #of for Configured {
            fn plan(&self) -> #sdk::Plan {
                #sdk::Plan::new() #needs #plan
            }
            #methods
        }
        Ok(Configured(settings))
    }
}
