//! C sources, through clang and wasi-libc.

use std::path::{Path, PathBuf};
use std::process::Command;

use scorebox_assets::C_SDK;

use crate::cache::{self, Key};
use crate::{Error, Options, tool, wasm};

const INSTALL: &str = "`sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32` on Debian or Ubuntu; \
                       elsewhere, unpack wasi-sdk and set WASI_SDK_PATH to its folder";

/// The `.c` files directly in `folder`, in a fixed order.
pub(crate) fn sources_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Error>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.sort();
    Ok(paths)
}

pub(crate) fn build(sources: &[PathBuf], options: &Options) -> Result<Vec<u8>, Error> {
    let key = Key::default().with_files(C_SDK.files());
    let sdk = cache::folder(options, "c-sdk", key, |folder| Ok(C_SDK.write_to(folder)?))?;
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("plugin.wasm");
    let compile = |sources: &[PathBuf]| {
        let mut clang = clang();
        clang.args(["-O2", "-Wall", "-msimd128", "-mbulk-memory", "-mexec-model=reactor"]);
        // With the stack first in memory, its overflow traps instead of overwriting data.
        clang.arg("-Wl,--stack-first,-z,stack-size=1048576,--strip-debug");
        // The leading `./` keeps a file's name from being read as an option.
        clang.args(sources.iter().map(|source| Path::new(".").join(source)));
        tool::run(
            clang.arg("-I").arg(&sdk).arg(sdk.join("scorebox.c")).arg("-o").arg(&module),
            INSTALL,
            tool::BUILD_LIMIT,
        )
    };
    if let Err(error) = compile(sources) {
        // If an empty plugin fails too, the compiler lacks its linker or its library.
        let empty = scratch.path().join("empty.c");
        fs_err::write(&empty, "#include <scorebox.h>\nconst sb_plugin scorebox_plugin = {0};\n")?;
        let missing = Error::MissingTool { tool: "clang for WebAssembly".into(), install: INSTALL.into() };
        return Err(if compile(&[empty]).is_ok() { error } else { missing });
    }
    wasm::scorer_component(fs_err::read(module)?, "define `scorebox_plugin`")
}

fn clang() -> Command {
    if let Some(sdk) = std::env::var_os("WASI_SDK_PATH") {
        return Command::new(Path::new(&sdk).join("bin/clang"));
    }
    // Debian installs each version under its own name, and `clang` only for one of them.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |name: &String| std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let versioned = || (14..=24).rev().map(|version| format!("clang-{version}"));
    let name = std::iter::once("clang".to_owned()).chain(versioned()).find(is_installed);
    let mut clang = Command::new(name.as_deref().unwrap_or("clang"));
    clang.args(["--target=wasm32-wasi", "--sysroot=/usr"]);
    clang
}
