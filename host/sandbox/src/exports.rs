//! The functions that a plugin exports, found and type-checked once.

use std::marker::PhantomData;

use scorebox_model::text::excerpt;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, Instance, InstancePre, Lift, Lower, TypedFunc,
};
use wasmtime::error::Context;
use wasmtime::{Result, Store, bail};

use crate::LoadError;
use crate::state::State;
use crate::wire::{Batched, Feedback, Field, Prediction, Reply, Row};

// The lifetimes are placeholders: a `TypedFunc` accepts arguments that live less long than its type says.
type Text = &'static str;
type Bytes = &'static [u8];
type Scored = Reply<Vec<Feedback>>;
type Fields = &'static [Field<'static>];
pub(crate) type Reducer = Export<(Text, &'static [f64]), Reply<f64>>;

/// An instance's `score`, in the form that it exports.
#[derive(Clone, Copy)]
pub(crate) enum Score {
    Typed(TypedFunc<(Row<'static>,), Scored>),
    Packed(TypedFunc<(Bytes,), Scored>),
}

pub(crate) struct Exports {
    pub describe: Option<Export<(), (String,)>>,
    pub configure: Option<Export<(Text, Text), Reply<String>>>,
    pub score: Option<Export<(Row<'static>,), Scored>>,
    pub packed_score: Option<Export<(Bytes,), Scored>>,
    pub batch_score: Option<Export<(Bytes,), (Vec<Batched>,)>>,
    pub total: Option<Reducer>,
    pub aggregate: Option<Reducer>,
    pub predict: Option<Export<(Fields, Fields), Reply<Prediction>>>,
    pub load: Option<Export<(Bytes,), Reply<()>>>,
    pub answer: Option<Export<(&'static [Text],), (String,)>>,
    pub answer_marshalled: Option<Export<(Bytes,), (String,)>>,
    pub run: Option<Export<(Text,), (String,)>>,
    pub warm: Option<Export<(), (bool,)>>,
    pub memory: Option<Export<(), (Vec<u8>,)>>,
}

impl Exports {
    /// Refuses a component that is no plugin at all, which says more than any of its imports would.
    pub fn require_setup(component: &Component) -> Result<(), LoadError> {
        if interface(component, "setup").is_some() {
            return Ok(());
        }
        let ty = component.component_type();
        let names: Vec<_> = ty.exports(component.engine()).map(|(name, _)| format!("`{name}`")).collect();
        let found = if names.is_empty() { "nothing".to_owned() } else { excerpt(&names.join(", "), 200) };
        Err(LoadError::NotAPlugin { found })
    }

    pub fn find(pre: &InstancePre<State>) -> Result<Self> {
        Ok(Self {
            describe: Export::find(pre, "setup", "describe")?,
            configure: Export::find(pre, "setup", "configure")?,
            score: Export::find(pre, "scoring", "score")?,
            packed_score: Export::find(pre, "packed-scoring", "score")?,
            batch_score: Export::find(pre, "batch-scoring", "score")?,
            total: Export::find(pre, "totalling", "total")?,
            aggregate: Export::find(pre, "totalling", "aggregate")?,
            predict: Export::find(pre, "predicting", "predict")?,
            load: Export::find(pre, "loading", "load")?,
            answer: Export::find(pre, "answering", "answer")?,
            answer_marshalled: Export::find(pre, "unmarshalling", "answer")?,
            run: Export::find(pre, "running", "run")?,
            warm: Export::find(pre, "warming", "warm")?,
            memory: Export::find(pre, "imaging", "memory")?,
        })
    }

    /// Whether it is one of our language runtimes.
    pub fn is_interpreter(&self) -> bool {
        self.answer.is_some() || self.answer_marshalled.is_some()
    }

    pub fn score_of(&self, instance: Instance, store: &mut Store<State>) -> Option<Score> {
        match &self.packed_score {
            Some(packed) => Some(Score::Packed(packed.of(instance, store))),
            None => self.score.as_ref().map(|typed| Score::Typed(typed.of(instance, store))),
        }
    }
}

/// An exported function that takes `P` and returns `R`.
pub(crate) struct Export<P, R>(ComponentExportIndex, PhantomData<(P, R)>);

impl<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift> Export<P, R> {
    /// An interface is optional, but one that is exported must be whole.
    fn find(pre: &InstancePre<State>, interface_name: &str, name: &str) -> Result<Option<Self>> {
        let Some(interface) = interface(pre.component(), interface_name) else { return Ok(None) };
        let Some((ComponentItem::ComponentFunc(ty), index)) = pre.component().get_export(Some(&interface), name) else {
            bail!("`{interface_name}` has no function `{name}`");
        };
        ty.typecheck::<P, R>(&pre.instance_type()).with_context(|| format!("`{name}` has another type"))?;
        Ok(Some(Self(index, PhantomData)))
    }

    pub fn of(&self, instance: Instance, store: &mut Store<State>) -> TypedFunc<P, R> {
        instance.get_typed_func(store, self.0).expect("the export was checked at load time")
    }
}

/// Finds any 1.x version of the interface.
fn interface(component: &Component, name: &str) -> Option<ComponentExportIndex> {
    let in_package = |package| component.get_export_index(None, format!("scorebox:{package}/{name}@1.0.0").as_str());
    in_package("eval").or_else(|| in_package("interpreter"))
}
