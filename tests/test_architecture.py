"""No modules of a crate import each other in a circle."""

import pytest
from conftest import ROOT
from import_circles import circles

FOLDERS = ["host/*", "plugins/*", "plugins/sdk/rust", "plugins/sdk/rust/*"]
MANIFESTS = [manifest for folder in FOLDERS for manifest in ROOT.glob(f"{folder}/Cargo.toml")]
CRATES = sorted(manifest.parent.relative_to(ROOT).as_posix() for manifest in MANIFESTS)

# Take a crate off this list once it is mended, and delete the list once it is empty.
STILL_CIRCULAR = [
    "host/engine",
]


@pytest.mark.parametrize("crate", [crate for crate in CRATES if crate not in STILL_CIRCULAR])
def test_a_crate_has_no_import_circle(crate):
    found = circles(ROOT / crate)
    assert not found, "\n\n".join(found)


def circles_of(folder, files):
    for name, text in files.items():
        path = folder / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return circles(folder)


def two_modules(folder, b):
    """A crate in which `a.rs` imports `b.rs`, whose text ends with `b`."""
    files = {
        "lib.rs": "mod a; mod b; pub use a::{A, A as Renamed}; pub use b::*;",
        "a.rs": "use crate::B; pub struct A(B);",
        "b.rs": f"pub struct B; {b}",
    }
    return circles_of(folder, files)


@pytest.mark.parametrize(
    "b",
    [
        "use crate::a::A;",
        "use crate::{a::{self, A as _},};",
        "use crate::Renamed;",
        "use super::a; fn f() { a::A::new(); }",
        "use super::*; fn f(_: A) {}",
        "fn f(_: &'static crate::A, _: char) { ('\"', super::a::A::new(), '\"'); }",
        "mod inner { fn f(_: super::super::A) {} }",
        "pub use crate::A; fn f(_: self::A) {}",
        "#[cfg(test)] mod tests { fn f() {} } use crate::A;",
    ],
)
def test_a_circle_is_found_and_printed(tmp_path, b):
    assert two_modules(tmp_path, b) == ["a.rs imports B from b.rs\nb.rs imports A from a.rs"]


@pytest.mark.parametrize(
    "b",
    [
        "#[cfg(test)] mod tests { use crate::A; fn f() { crate::A::new(); } }",
        "/// See [`crate::A`].\nfn f() { /* crate::A */ }",
        'const TEXTS: [&str; 2] = ["\\" crate::A", r#"" crate::A"#];',
        "pub use crate::A;",
        "use other_crate::a::A;",
    ],
)
def test_tests_comments_strings_and_reexports_are_not_imports(tmp_path, b):
    assert two_modules(tmp_path, b) == []


def test_a_circle_may_pass_through_a_parent_and_its_child(tmp_path):
    files = {
        "lib.rs": "mod parent; mod other;",
        "parent/mod.rs": "mod child; pub fn run() { child::help() }",
        "parent/child.rs": "pub fn help() { crate::other::go() }",
        "other.rs": "pub fn go() { crate::parent::run() }",
    }
    [circle] = circles_of(tmp_path, files)
    assert circle.splitlines() == [
        "other.rs imports run from parent/mod.rs",
        "parent/mod.rs imports help from parent/child.rs",
        "parent/child.rs imports go from other.rs",
    ]
