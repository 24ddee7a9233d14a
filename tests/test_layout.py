"""Which files of the repository are shared between packages, and how."""

import re
import subprocess

import tomllib
from conftest import ROOT

RUST_SDK = "`cargo package` leaves out a folder that has a Cargo.toml, so each crate's sources are linked alone"
LINKS = {
    "host/assets/sdk/rust/src": RUST_SDK,
    "host/assets/sdk/rust/macros/src": RUST_SDK,
    "host/assets/sdk/rust/syntax/src": RUST_SDK,
    "plugins/sdk/rust/wit": "the packaged SDK generates its bindings from its own folder",
    "host/python/python/scorebox/_sdk": "the wheel takes only what is in its Python package",
    "host/python/python/scorebox/_worker": "the wheel takes only what is in its Python package",
    "examples/quickstart": "the README runs the suite that `scorebox init` writes, which must be in its crate",
}


def tracked(*patterns):
    listed = subprocess.run(["git", "ls-files", *patterns], cwd=ROOT, capture_output=True, text=True, check=True)
    return [ROOT / name for name in listed.stdout.splitlines()]


def test_every_link_has_a_reason_and_leads_to_a_folder():
    links = [path for path in tracked() if path.is_symlink() and path.resolve() != ROOT / "LICENSE"]
    assert {str(link.relative_to(ROOT)) for link in links} == set(LINKS)
    assert all(link.is_dir() for link in links)


def test_no_crate_embeds_a_file_from_outside_its_folder():
    for source in tracked("host/*.rs"):
        crate = next(folder for folder in source.parents if (folder / "Cargo.toml").exists())
        for name in re.findall(r'include_(?:str|bytes)!\((?:concat!\()?"([^"]+)"', source.read_text()):
            assert (source.parent / name).resolve().is_relative_to(crate), f"{source} embeds {name}"


def test_new_rust_projects_get_the_manifests_of_the_sdk():
    for crate in [".", "macros", "syntax"]:
        original = tomllib.loads((ROOT / "plugins/sdk/rust" / crate / "Cargo.toml").read_text())
        copy = tomllib.loads((ROOT / "host/assets/sdk/rust" / crate / "Cargo.toml.in").read_text())
        assert copy == {table: keys for table, keys in original.items() if table not in ("dev-dependencies", "lints")}
