//! What a release carries, so that its first use neither downloads nor compiles: the language runtimes, and machine code
//! for them and for the built-ins. A build from source carries nothing, and makes each on first use.
//!
//! A runtime is filed under the key of its sources, so one that was made from other sources is never used.

use std::path::Path;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_128;

use crate::archive::files_in;
use crate::cache::{self, Key};
use crate::{Error, Options};

const RUNTIME: &str = "runtime.wasm";

static CARRIED: OnceLock<&'static [u8]> = OnceLock::new();

/// Takes the archive that a [`Packer`](crate::Packer) made, which the program holds within itself.
pub fn carry(archive: &'static [u8]) {
    CARRIED.get_or_init(|| archive);
}

fn packed(name: &str) -> Option<&'static [u8]> {
    files_in(CARRIED.get()?).find(|(path, _)| *path == name).map(|(_, bytes)| bytes)
}

/// The machine code that is carried for the component with `digest`.
pub fn carried_code(digest: &str) -> Option<Vec<u8>> {
    zstd::decode_all(packed(&format!("{digest}.cwasm"))?).ok()
}

/// The runtime `name` whose sources have `key`: the carried one, or else the file that `build` makes in a folder.
pub(crate) fn runtime(
    options: &Options,
    name: &str,
    key: Key,
    build: impl FnOnce(&Path, &Path) -> Result<(), Error>,
) -> Result<Vec<u8>, Error> {
    let folder = match packed(&key.folder_name(name)) {
        // Two builds of a runtime differ, and a release must use its own, whatever the cache has.
        Some(packed) => cache::folder(options, name, key.with(xxh3_128(packed).to_le_bytes()), |folder| {
            Ok(zstd::stream::copy_decode(packed, fs_err::File::create(folder.join(RUNTIME))?)?)
        }),
        None => cache::folder(options, name, key, |folder| build(folder, &folder.join(RUNTIME))),
    };
    Ok(fs_err::read(folder?.join(RUNTIME))?)
}
