//! Go modules, through the standard compiler.

use std::path::Path;
use std::process::Command;

use crate::{Error, Options, tool, wasm};

const INSTALL: &str = "`brew install go` or `conda install -c conda-forge go-nocgo`, or from https://go.dev/dl";

pub(crate) fn build(folder: &Path, options: &Options) -> Result<Vec<u8>, Error> {
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("plugin.wasm");
    let mut go = Command::new("go");
    go.current_dir(folder).envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    if options.offline {
        go.envs([("GOPROXY", "off"), ("GONOPROXY", "none")]);
    }
    // The SDK's allocator calls into Go's runtime by name.
    go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -checklinkname=0"]);
    (options.notify)(&format!("Compiling {} with go", folder.display()));
    tool::run(go.arg("-o").arg(&module), INSTALL, tool::BUILD_LIMIT)?;
    wasm::scorer_component(fs_err::read(module)?, "call `scorebox.Register` in an `init` function")
}
