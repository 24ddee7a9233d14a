"""Tests share what is slow to build, and nothing else of a cache."""

import pytest
from broker_support import answers
from cache_support import own_cache
from conftest import FIXTURES, ROOT

PLUGIN = FIXTURES / "plugin-1.0.wasm"


@pytest.fixture
def shared(tmp_path):
    """In place of the one that all tests share, which these must not put at risk."""
    return tmp_path / "shared"


def test_a_test_starts_with_no_reply_and_no_grant(scorebox, cache):
    assert scorebox.env["SCOREBOX_CACHE_DIR"] == str(cache.folder)
    assert {path.name for path in cache.folder.iterdir()} == {"compiled-v1", "toolchain-v1"}


def test_the_next_test_pays_for_the_same_reply(scorebox, model, cache):
    for _ in range(2):
        scorebox("run", answers(scorebox, 1), "-s", "safety")
    assert len(model.requests) == 1
    cache.share_new_code()
    with own_cache(cache.shared) as following:
        scorebox.env["SCOREBOX_CACHE_DIR"] = str(following.folder)
        scorebox("run", answers(scorebox, 1), "-s", "safety")
    assert len(model.requests) == 2 and not following.folder.exists()


def test_the_next_test_compiles_nothing_whatever_was_cleaned(scorebox, shared):
    with own_cache(shared) as cache:
        scorebox.env["SCOREBOX_CACHE_DIR"] = str(cache.folder)
        scorebox("build", ROOT / "examples/languages/c", "-o", "c.wasm")
        scorebox("scorers", PLUGIN)
    built = sorted(shared.glob("*-v1/**/*"))
    assert {path.suffix for path in built} >= {".cwasm", ".h"}

    with own_cache(shared) as cache:
        scorebox.env["SCOREBOX_CACHE_DIR"] = str(cache.folder)
        scorebox("clean", "--cache")
        assert not list(cache.folder.glob("compiled-v1/*"))
    assert sorted(shared.glob("*-v1/**/*")) == built

    with own_cache(shared) as cache:
        # A compilation would now be refused.
        scorebox.env |= {"SCOREBOX_CACHE_DIR": str(cache.folder), "SCOREBOX_COMPILE_TIMEOUT": "unreadable"}
        scorebox("scorers", PLUGIN)
