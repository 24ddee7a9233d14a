"""The code has the shape that docs/architecture.md gives it."""

import re

import pytest
import tomllib
from conftest import ROOT
from import_circles import circles

FOLDERS = ["host/*", "plugins/*", "plugins/sdk/rust", "plugins/sdk/rust/*"]
MANIFESTS = [manifest for folder in FOLDERS for manifest in ROOT.glob(f"{folder}/Cargo.toml")]
CRATES = sorted(manifest.parent.relative_to(ROOT).as_posix() for manifest in MANIFESTS)


@pytest.mark.parametrize("crate", CRATES)
def test_a_crate_has_no_import_circle(crate):
    found = circles(ROOT / crate)
    assert not found, "\n\n".join(found)


PAGE = (ROOT / "docs" / "architecture.md").read_text()


def test_the_map_names_only_what_exists():
    paths = re.findall(r"`((?:host|plugins)/[^`]*)`", PAGE)
    assert len(paths) > 30 and [path for path in paths if not (ROOT / path).exists()] == []


def test_each_crate_depends_only_on_those_above_it():
    folders = re.findall(r"^\| `(host/\w+)` \|", PAGE, re.MULTILINE)
    assert sorted(folders) == [crate for crate in CRATES if crate.startswith("host/")]
    manifests = [tomllib.loads((ROOT / folder / "Cargo.toml").read_text()) for folder in folders]
    names = [manifest["package"]["name"] for manifest in manifests]
    for place, manifest in enumerate(manifests):
        assert not manifest.get("dependencies", {}).keys() & names[place:], names[place]


def test_each_room_of_the_engine_uses_only_those_above_it():
    rooms = re.findall(r"^\| `host/engine/src/(\w+)` \|", PAGE, re.MULTILINE)
    assert len(rooms) == 6
    for place, room in enumerate(rooms):
        for file in (ROOT / "host/engine/src" / room).rglob("*.rs"):
            paths = " ".join(re.findall(r"crate::(\w+|\{[^;]*)", file.read_text()))
            assert file.name == "tests.rs" or not set(re.findall(r"\w+", paths)) & set(rooms[place + 1 :]), file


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
