use std::sync::Arc;

use scorebox_model::text::excerpt;
use scorebox_model::{Description, Failure, Limits};
use wasmtime::component::{Component, InstancePre, Linker};

use crate::error::one_line;
use crate::exports::Exports;
use crate::guest::{Guest, Mode, block_on};
use crate::state::State;
use crate::{AsyncInstance, Instance, LoadError, Options, host, limiter, wasi};

/// A compiled component whose imports and exports fit our interface. Clones share it.
#[derive(Clone)]
pub struct Plugin(pub(crate) Arc<Linked>);

pub(crate) struct Linked {
    /// Linked to host functions that may suspend, so its calls need a stack of their own.
    pub suspending: InstancePre<State>,
    /// Linked to plain functions, which makes calls cheaper. Only a component that needs no WASI but stderr can be.
    pub direct: Option<InstancePre<State>>,
    pub exports: Exports,
    pub payload: Option<Box<[u8]>>,
}

impl Plugin {
    pub(crate) fn new(component: &Component, payload: Option<&[u8]>) -> Result<Self, LoadError> {
        Exports::require_setup(component)?;
        limiter::check_declared(component)?;
        let ty = component.component_type();
        ty.imports(component.engine()).try_for_each(|(name, _)| check_import(name))?;

        let link = |definers: [fn(&mut Linker<State>) -> wasmtime::Result<()>; 2]| {
            let mut linker = Linker::new(component.engine());
            definers.iter().try_for_each(|define| define(&mut linker))?;
            linker.instantiate_pre(component)
        };
        let mismatch = |error| LoadError::WrongInterface(one_line(error));
        let direct = link([wasi::link_stderr, host::link_direct]).ok();
        let link_wasi = if direct.is_some() { wasi::link_stderr } else { wasi::link_all };
        let suspending = link([link_wasi, host::link_suspending]).map_err(mismatch)?;

        let exports = Exports::find(&suspending).map_err(mismatch)?;
        if payload.is_some() && exports.load.is_none() {
            return Err(LoadError::WrongInterface("it has a payload, but does not export `loading`".into()));
        }
        Ok(Self(Arc::new(Linked { suspending, direct, exports, payload: payload.map(Box::from) })))
    }

    /// Whether it exports `scoring`.
    pub fn can_score(&self) -> bool {
        self.0.exports.score.is_some()
    }

    /// Whether it exports `predicting`.
    pub fn can_predict(&self) -> bool {
        self.0.exports.predict.is_some()
    }

    /// Asks the plugin what it offers, in an instance that is granted nothing.
    pub fn describe(&self, limits: &Limits) -> Result<Description, Failure> {
        let options = Options { limits: *limits, ..Options::default() };
        block_on(async { Guest::start(self, &options, Mode::Blocking).await?.describe().await })
    }

    /// Starts an instance whose calls block the thread.
    pub fn instantiate(&self, options: &Options) -> Result<Instance, Failure> {
        block_on(Guest::start(self, options, Mode::Blocking)).map(Instance)
    }

    /// Starts an instance for tokio, whose calls give way while they wait and while they compute.
    pub async fn instantiate_async(&self, options: &Options) -> Result<AsyncInstance, Failure> {
        Guest::start(self, options, Mode::Async).await.map(AsyncInstance)
    }
}

fn check_import(name: &str) -> Result<(), LoadError> {
    let fix = match name.split_once('/') {
        _ if wasi::offers(name) => return Ok(()),
        Some(("scorebox:eval", interface)) if interface.contains("@1.") => return Ok(()),
        Some(("scorebox:eval", _)) => "build it again with this version of `scorebox build`",
        Some(("wasi:http", _)) => "build it without `wasi:http`, and send requests with the SDK's `fetch`",
        Some((package, _)) if package.starts_with("wasi:") => "build it for the `wasi:cli` imports of WASI 0.2",
        _ => "compose it with a component that has this export, or build it without",
    };
    Err(LoadError::UnknownImport { name: excerpt(name, 100), fix })
}
