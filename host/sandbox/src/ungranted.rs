//! The parts of WASI that nothing grants, such as `wasi:http`. Stock toolchains import them whether or not they are
//! used, so they are linked, and fail when they are called.

use scorebox_model::text::excerpt;
use scorebox_model::{Failure, code};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, ResourceType};
use wasmtime::{Error, Result};

use crate::state::State;
use crate::wasi;

pub(crate) fn is_ungranted(import: &str) -> bool {
    import.starts_with("wasi:") && !wasi::has_package_of(import)
}

/// Defines those that `component` imports.
pub(crate) fn link(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let engine = component.engine();
    // An interface also lists the resources that it takes from earlier ones.
    let mut resources = Vec::new();
    for (import, item) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(interface) = item.ty else { continue };
        let mut stub = is_ungranted(import).then(|| linker.instance(import)).transpose()?;
        for (name, item) in interface.exports(engine) {
            match (item.ty, &mut stub) {
                (ComponentItem::Resource(resource), stub) if !resources.contains(&resource) => {
                    resources.push(resource);
                    if let Some(stub) = stub {
                        stub.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(_), Some(stub)) => {
                    let denied = denial(import);
                    stub.func_new(name, move |_, _, _, _| Err(Error::new(denied.clone())))?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn denial(import: &str) -> Failure {
    let fix = if import.starts_with("wasi:http/") { "; it must send requests with the host's `fetch`" } else { "" };
    Failure::new(code::DENIED, format!("the plugin called `{}`, which no plugin is granted{fix}", excerpt(import, 100)))
}
