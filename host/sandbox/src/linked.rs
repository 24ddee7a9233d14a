//! A component with its imports and exports resolved.

use scorebox_model::text::excerpt;
use wasmtime::component::{Component, InstancePre, Linker};

use crate::error::one_line;
use crate::exports::Exports;
use crate::state::State;
use crate::{LoadError, host_imports, limiter, ungranted, wasi};

type Definer = fn(&mut Linker<State>) -> wasmtime::Result<()>;

pub(crate) struct Linked {
    /// Linked to host functions that may suspend, so its calls need a stack of their own.
    pub suspending: InstancePre<State>,
    /// Linked to plain functions, which makes calls cheaper. Only a component that needs no WASI but stderr can be.
    pub direct: Option<InstancePre<State>>,
    pub exports: Exports,
}

impl Linked {
    pub fn new(component: &Component) -> Result<Self, LoadError> {
        Exports::require_setup(component)?;
        limiter::check_declared(component)?;
        component.component_type().imports(component.engine()).try_for_each(|(name, _)| check_import(name))?;

        let link = |definers: [Definer; 2]| {
            let mut linker = Linker::new(component.engine());
            definers.iter().try_for_each(|define| define(&mut linker))?;
            ungranted::link(&mut linker, component)?;
            linker.instantiate_pre(component)
        };
        let mismatch = |error| LoadError::WrongInterface(one_line(error));
        let direct = link([wasi::link_stderr, host_imports::link_direct]).ok();
        let link_wasi = if direct.is_some() { wasi::link_stderr } else { wasi::link_all };
        let suspending = link([link_wasi, host_imports::link_suspending]).map_err(mismatch)?;
        Ok(Self { exports: Exports::find(&suspending).map_err(mismatch)?, suspending, direct })
    }
}

fn check_import(name: &str) -> Result<(), LoadError> {
    let fix = match name.split_once('/') {
        _ if wasi::offers(name) || ungranted::is_ungranted(name) => return Ok(()),
        Some(("scorebox:eval" | "scorebox:interpreter", interface)) if interface.contains("@1.") => return Ok(()),
        Some(("scorebox:eval", _)) => "build it again with this version of scorebox",
        Some((package, _)) if package.starts_with("wasi:") => "build it for the `wasi:cli` imports of WASI 0.2",
        _ => "compose it with a component that has this export, or build it without",
    };
    Err(LoadError::UnknownImport { name: excerpt(name, 100), fix })
}
