//! Serves a [`Plugin`] through the WIT interface.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::data;
use crate::bindings::exports::scorebox::eval::batch_scoring::Scored;
use crate::bindings::exports::scorebox::eval::{batch_scoring, packed_scoring, predicting, setup, totalling};
use crate::entry::Instance;
use crate::packed::{Packed, Part};
use crate::{Adapter, Failure, Feedback, Outcome, Plugin, Result, Row, Scorer, Value};

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: crate::allocator::Recycling<talc::wasm::WasmDynamicTalc> =
    crate::allocator::Recycling::new(talc::wasm::new_wasm_dynamic_allocator());

/// Names the plugin of a crate as a type, which is what the generated exports take.
pub trait Source {
    /// The plugin.
    fn plugin() -> Plugin;
}

/// The exports of the plugin `S`.
pub struct Component<S>(PhantomData<S>);

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
}

#[inline]
fn with_scorer<T>(call: impl FnOnce(&mut dyn Scorer) -> Result<T>) -> Result<T, data::Failure> {
    INSTANCE.with_borrow_mut(|instance| match instance {
        Some(Instance::Scorer(scorer)) => Ok(call(scorer.as_mut())?),
        _ => Err(Failure::new("this instance is not configured as a scorer").into()),
    })
}

fn with_adapter<T>(call: impl FnOnce(&mut dyn Adapter) -> Result<T>) -> Result<T, data::Failure> {
    INSTANCE.with_borrow_mut(|instance| match instance {
        Some(Instance::Adapter(adapter)) => Ok(call(adapter.as_mut())?),
        _ => Err(Failure::new("this instance is not configured as an adapter").into()),
    })
}

impl<S: Source> setup::Guest for Component<S> {
    fn describe() -> String {
        S::plugin().describe().to_string()
    }

    fn configure(name: String, config: String) -> Result<String, data::Failure> {
        #[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
        crate::panic::report_on_stderr();

        let config = serde_json::from_str(&config).map_err(Failure::from)?;
        let instance = S::plugin().configure(&name, config)?;
        let plan = match &instance {
            Instance::Scorer(scorer) => scorer.plan(),
            Instance::Adapter(adapter) => adapter.plan(),
        };
        INSTANCE.set(Some(instance));
        Ok(serde_json::to_string(&plan).map_err(Failure::from)?)
    }
}

impl<S: Source> packed_scoring::Guest for Component<S> {
    fn score(row: Vec<u8>) -> Result<Vec<data::Feedback>, data::Failure> {
        let feedback = with_scorer(|scorer| scorer.score(&Row(Packed::from_host(row))))?;
        Ok(feedback.into_iter().map(Into::into).collect())
    }
}

impl<S: Source> batch_scoring::Guest for Component<S> {
    fn score(rows: Vec<u8>) -> Vec<Scored> {
        let (mut rest, mut row, mut results) = (&rows[..], Row::default(), Vec::new());
        while row.0.take_from_host(&mut rest) {
            results.push(with_scorer(|scorer| scorer.score(&row)).map_or_else(Scored::Failed, scored));
        }
        results
    }
}

#[inline]
fn scored(feedback: Vec<Feedback>) -> Scored {
    match feedback[..] {
        [Feedback { name: None, outcome: Outcome::Boolean(value), rationale: None, extra: None }] => {
            Scored::Boolean(value)
        }
        [Feedback { name: None, outcome: Outcome::Number(value), rationale: None, extra: None }] => {
            Scored::Number(value)
        }
        _ => Scored::Feedback(feedback.into_iter().map(Into::into).collect()),
    }
}

impl<S: Source> totalling::Guest for Component<S> {
    fn total(name: String, sums: Vec<f64>) -> Result<f64, data::Failure> {
        with_scorer(|scorer| scorer.total(&name, &sums))
    }

    fn aggregate(name: String, values: Vec<f64>) -> Result<f64, data::Failure> {
        with_scorer(|scorer| scorer.aggregate(&name, &values))
    }
}

impl<S: Source> predicting::Guest for Component<S> {
    fn predict(inputs: Vec<data::Field>, context: Vec<data::Field>) -> Result<data::Prediction, data::Failure> {
        let mut row = Row::default();
        for (part, fields) in [(Part::Inputs, inputs), (Part::Context, context)] {
            fields.iter().for_each(|field| row.0.push(part, &field.name, Value::from(&field.value)));
        }
        with_adapter(|adapter| adapter.predict(&row)).map(Into::into)
    }
}

/// Copies text into an array, which is the only type that a custom section can be made of.
pub const fn section<const N: usize>(text: &str) -> [u8; N] {
    *text.as_bytes().first_chunk().unwrap()
}

/// Exports scorers and adapters as this crate's plugin.
///
/// Its name, version, description and licence come from `Cargo.toml`. The macro also defines
/// `pub fn plugin() -> Plugin`, through which tests reach the entries as the host would.
#[macro_export]
macro_rules! plugin {
    ($($entry:path),+ $(,)?) => {
        /// This crate's scorers and adapters.
        pub fn plugin() -> $crate::Plugin {
            $crate::Plugin {
                name: env!("CARGO_PKG_NAME"),
                version: env!("CARGO_PKG_VERSION"),
                description: env!("CARGO_PKG_DESCRIPTION"),
                license: env!("CARGO_PKG_LICENSE"),
                entries: vec![$(<$entry as $crate::Export>::entry()),+],
            }
        }

        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "exported symbols and a custom section")]
        const _: () = {
            struct ThisCrate;
            impl $crate::component::Source for ThisCrate {
                fn plugin() -> $crate::Plugin {
                    plugin()
                }
            }
            type Component = $crate::component::Component<ThisCrate>;
            $crate::bindings::export_component!(Component with_types_in $crate::bindings);

            // Lets a tool list the entries without running the plugin.
            const PATHS: &str = concat!($(stringify!($entry), "\n"),+);
            #[unsafe(link_section = "scorebox-entries")]
            static ENTRIES: [u8; PATHS.len()] = $crate::component::section(PATHS);
        };
    };
}
