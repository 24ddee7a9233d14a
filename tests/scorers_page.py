"""Writes docs/reference/scorers.md from what the built-ins say about themselves: `python tests/scorers_page.py`."""

import json
import subprocess

from conftest import BINARY, ROOT

PAGE = ROOT / "docs" / "reference" / "scorers.md"

INTRODUCTION = """\
<!-- Generated from the plugins' doc comments. To update: `cargo build --release && python tests/scorers_page.py`. -->

# Built-in scorers and adapters

Name one with its settings, as in `-s 'response_length(max_length=180, unit="words")'`. `scorebox scorers` prints the
same in the terminal. *Reads* lists [fields of the row](interface.md#fields), where they do not depend on a required
setting. A row that lacks one is an error.

**References.** A scorer with a `reference` setting takes an expectation's name, such as `correct_answers`, or a
[path](datasets.md#paths), such as `inputs.source`, `tags.label` or `gold.steps[-1]`. A list holds alternatives, and the
best one counts, unless the scorer says otherwise.

**The answer** is the output's [answer text](datasets.md#the-answer-text), without any reasoning that leads it.

**Equal text.** An accent counts the same whether it is encoded with its letter or after it, as checks read text in
Unicode's NFC. Where case is ignored it is folded, so `STRASSE` is `straße`. A no-break space is a space, except to a
pattern and within JSON. A reference that is a whole number matches with or without `.0`. The settings that give
another tool's scores, such as `tokenizer="squad"`, keep that tool's rules instead.

**Relevant documents**, for `retrieval_recall`, `retrieval_precision`, `mrr` and `ndcg`, are a list. Each item is a
document's id, URI or whole text, or an object with one of `id`, `doc_uri` and `content` and perhaps a `relevance`.
Each retriever span is scored by itself, and one that found nothing scores 0. A row that expects no document is skipped.
"""


def link(entry, entries):
    """A heading that an earlier entry has too gets a numbered anchor."""
    earlier = [other["name"] for other in entries[: entries.index(entry)]].count(entry["name"])
    return f"[`{entry['name']}`](#{entry['name']}{f'-{earlier}' if earlier else ''})"


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def type_of(schema):
    if "const" in schema or "enum" in schema:
        values = schema.get("enum") or [schema["const"]]
        return " or ".join(f"`{json.dumps(value)}`" for value in values if value is not None)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(filter(None, map(type_of, choices)))
    kinds = schema.get("type", "any")
    kinds = [kind for kind in ([kinds] if isinstance(kinds, str) else kinds) if kind != "null"]
    names = {"object": "table", "array": f"list (each {type_of(schema['items'])})" if schema.get("items") else "list"}
    return " or ".join(names.get(kind, kind) for kind in kinds)


def settings(config):
    if not config.get("properties"):
        return []
    lines = ["", "| Setting | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, schema in config["properties"].items():
        default = "" if schema.get("default") is None else f"`{json.dumps(schema['default'])}`"
        default = "required" if name in config.get("required", []) else default
        lines.append(
            f"| `{name}` | {cell(type_of(schema))} | {cell(default)} | {cell(schema.get('description', ''))} |"
        )
    return lines


def section(entry):
    lines = ["", f"### {entry['name']}", "", entry["description"]]
    if needs := entry.get("needs"):
        fields = [f"`{need['field']}`" + ("" if need["required"] else " (optional)") for need in needs]
        lines += ["", f"Reads {', '.join(fields)}."]
    return lines + settings(entry["config"])


def group_of(entry):
    if entry["kind"] == "adapter":
        return "Adapters"
    return "Judges" if entry["capabilities"]["llm"] else "Checks"


def render():
    printed = subprocess.run([BINARY, "scorers", "--json"], capture_output=True, text=True, check=True).stdout
    groups = {"Checks": [], "Judges": [], "Adapters": []}
    for plugin in sorted(json.loads(printed), key=lambda plugin: plugin["name"]):
        for entry in plugin["entries"]:
            groups[group_of(entry)].append(entry)
    lines = [INTRODUCTION]
    everything = [entry for entries in groups.values() for entry in entries]
    for title, entries in groups.items():
        lines.append(f"- **{title}:** {', '.join(link(entry, everything) for entry in entries)}")
    for title, entries in groups.items():
        lines += ["", f"## {title}", *(line for entry in entries for line in section(entry))]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
