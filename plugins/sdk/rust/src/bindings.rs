//! The generated bindings of `wit/scorebox.wit`. Only [`plugin!`](crate::plugin!) names them from outside.
#![allow(missing_docs, unsafe_code, clippy::allow_attributes_without_reason, reason = "generated code")]

wit_bindgen::generate!({
    path: "wit",
    world: "batch-plugin",
    pub_export_macro: true,
    export_macro_name: "export_component",
    default_bindings_module: "$crate::bindings",
});

pub(crate) use self::scorebox::eval::data;
