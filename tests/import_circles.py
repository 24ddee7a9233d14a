"""Finds the files of a Rust crate that import each other in a circle.

By hand: `python tests/import_circles.py host/store`.

A file imports another when it names an item that the other defines, by whatever path and through any re-exports.
Declaring a module or re-exporting an item is not importing it. Code under `#[cfg(test)]` is left out.
"""

import re
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

RustPath = tuple[str, ...]
# For each file, the files that it imports, each with the names that it takes from there.
Graph = dict[Path, dict[Path, set[str]]]

TOKEN = re.compile(
    r"""
    //[^\n]* | /\*.*?\*/                              # comments
    | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)           # raw strings
    | [bc]?"(?:\\.|[^"\\])*"                          # strings
    | b?'(?:\\.[^']*|[^'\\])'                         # characters
    | (?P<code> [$']?\w+ | :: | \.\. | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]
DEFINING_KEYWORDS = {"const", "enum", "fn", "static", "struct", "trait", "type"}


@dataclass
class Module:
    """A file, or a `mod name { … }` within one."""

    file: Path
    # Where the files of its children are.
    folder: Path
    parent: "Module | None"
    children: dict[str, "Module"] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    # What each name that a `use` binds stands for.
    aliases: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    mentioned: set[RustPath] = field(default_factory=set)

    def root(self) -> "Module":
        return self.parent.root() if self.parent else self

    def descendants(self) -> list["Module"]:
        return [self, *(module for child in self.children.values() for module in child.descendants())]


def tokens_of(file: Path) -> deque[str]:
    return deque(match["code"] for match in TOKEN.finditer(file.read_text(encoding="utf-8")) if match["code"])


def take_item(tokens: deque[str]) -> list[str]:
    """Removes the tokens up to the next `;` or the end of the next `{ … }`, or to the end of the enclosing block."""
    taken: list[str] = []
    depth = 0
    while tokens and not (depth == 0 and tokens[0] == "}"):
        token = tokens.popleft()
        taken.append(token)
        depth += (token in ("{", "(", "[")) - (token in ("}", ")", "]"))
        if depth == 0 and token in (";", "}"):
            break
    return taken


def read_use(module: Module, tokens: deque[str], is_reexport: bool, path: RustPath = ()) -> None:
    """Reads one branch of a `use` tree, below `path`."""
    while tokens[0] not in (",", ";", "{", "}", "as"):
        segment = tokens.popleft()
        if segment != "::" and not (segment == "self" and path):
            path += (segment,)
    if tokens[0] == "{":
        while tokens.popleft() != "}":
            if tokens[0] != "}":
                read_use(module, tokens, is_reexport, path)
        return
    name = path[-1]
    if tokens[0] == "as":
        tokens.popleft()
        name = tokens.popleft()
    if name == "*":
        module.globs.append(path[:-1])
        return
    module.aliases[name] = path
    if not is_reexport:
        module.mentioned.add(path)


def read_child(parent: Module, tokens: deque[str]) -> None:
    """Reads what follows `mod`."""
    name = tokens.popleft()
    child = parent.children[name] = Module(parent.file, parent.folder / name, parent)
    if tokens[0] == "{":
        read_module(child, deque(take_item(tokens)))
        return
    child.file = parent.folder / f"{name}.rs"
    if not child.file.exists():
        child.file = child.folder / "mod.rs"
    read_module(child, tokens_of(child.file))


def read_module(module: Module, tokens: deque[str]) -> None:
    previous = ""
    while tokens:
        if len(tokens) > len(TEST_ONLY) and all(tokens[at] == token for at, token in enumerate(TEST_ONLY)):
            take_item(tokens)
            continue
        token = tokens.popleft()
        if token == "mod":
            read_child(module, tokens)
        elif token == "use" and tokens[0] != "<":
            # The parenthesis is that of `pub(crate)`.
            read_use(module, tokens, is_reexport=previous in ("pub", ")"))
        elif previous in DEFINING_KEYWORDS:
            module.defined.add(token)
        elif token.isidentifier() and previous not in (".", "::"):
            path: RustPath = (token,)
            while len(tokens) > 1 and tokens[0] == "::" and tokens[1].isidentifier():
                tokens.popleft()
                path += (tokens.popleft(),)
            is_field_or_parameter = len(path) == 1 and bool(tokens) and tokens[0] == ":"
            if not is_field_or_parameter:
                module.mentioned.add(path)
        previous = token


def resolve(module: Module, path: RustPath, steps_left: int = 20) -> tuple[Module, str] | None:
    """The module that defines the item at `path`, and the item's name. None for modules and for what is foreign."""
    if not path or steps_left == 0:
        return None
    name, rest = path[0], path[1:]
    places = {"crate": module.root(), "super": module.parent, "self": module, **module.children}
    if rest and (place := places.get(name)):
        return resolve(place, rest, steps_left)
    if name in module.aliases:
        return resolve(module, module.aliases[name] + rest, steps_left - 1)
    if name in module.defined:
        return module, name
    for glob in module.globs:
        # Globs may import each other, so few are followed in a row.
        if found := resolve(module, glob + path, steps_left // 2):
            return found
    return None


def import_graph(source: Path) -> Graph:
    """The imports among the files under `source`, which is a crate's `src` folder."""
    file = source / "lib.rs" if (source / "lib.rs").exists() else source / "main.rs"
    root = Module(file, source, None)
    read_module(root, tokens_of(file))
    graph: Graph = {module.file: {} for module in root.descendants()}
    for module in root.descendants():
        for path in module.mentioned:
            found = resolve(module, path)
            if found and found[0].file != module.file:
                graph[module.file].setdefault(found[0].file, set()).add(found[1])
    return graph


def shortest_circle(graph: Graph, start: Path) -> list[Path]:
    """The files on the shortest way from `start` back to itself, or none."""
    ways = deque([[start]])
    seen = {start}
    while ways:
        way = ways.popleft()
        if start in graph[way[-1]]:
            return way
        for file in sorted(graph[way[-1]].keys() - seen):
            seen.add(file)
            ways.append([*way, file])
    return []


def circles(crate: Path) -> list[str]:
    """The shortest circle through each file of `crate` that is on one, with a line for each import."""
    source = crate / "src"
    graph = import_graph(source)
    found: dict[frozenset[Path], str] = {}
    for start in sorted(graph):
        if circle := shortest_circle(graph, start):
            lines = [
                f"{file.relative_to(source).as_posix()} imports {', '.join(sorted(graph[file][other]))} "
                f"from {other.relative_to(source).as_posix()}"
                for file, other in zip(circle, [*circle[1:], start], strict=True)
            ]
            found.setdefault(frozenset(circle), "\n".join(lines))
    return list(found.values())


if __name__ == "__main__":
    reports = [f"{crate}:\n{circle}" for crate in sys.argv[1:] for circle in circles(Path(crate))]
    sys.exit("\n\n".join(reports) or 0)
